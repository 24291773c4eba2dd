"""MinIO and SeaweedFS on loopback, from $S3_SERVERS/bin, and a bucket of one seen from outside."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from emulator.content import generate
from harness import network
from harness.mount import ROOT, isolated_environment

KEY, SECRET = "test-access-key", "test/secret+key"
KEYS = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
PORT = 9000
URL = f"http://127.0.0.1:{PORT}"
BUCKET = "test-bucket"
START_SECONDS = 60
SERVERS = ("minio", "seaweedfs")


def _command(server: str, folder: Path) -> list[str]:
    programs = Path(os.environ.get("S3_SERVERS", ROOT / "build/s3-servers")).resolve() / "bin"
    if server == "minio":
        return [f"{programs}/minio", "server", f"--address=127.0.0.1:{PORT}", f"{folder}/data"]
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
                "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
    return [f"{programs}/weed", "server", "-ip=127.0.0.1", f"-dir={folder}", "-s3",
            f"-s3.port={PORT}", f"-s3.config={folder}/identities.json", "-volume.max=100",
            "-master.volumeSizeLimitMB=256"]


def _drop_expect(request: Any, **_: object) -> None:
    request.headers.pop("Expect", None)


def _await_bucket(client: Any) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"x")
            return
        except (BotoCoreError, ClientError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@contextmanager
def running(server: str, folder: Path) -> Iterator[Any]:
    """Gives a client, once the bucket can be written to."""
    if not network.is_isolated():
        raise RuntimeError(f"{server} may only run with loopback alone: use `unshare --net`")
    environment = isolated_environment(folder) | {
        "MINIO_UPDATE": "off", "MINIO_BROWSER": "off",
        "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *_command(server, folder)],
                                   env=environment, cwd=folder, stdout=log, stderr=log,
                                   start_new_session=True)
    try:
        client = boto3.client("s3", endpoint_url=URL, region_name="us-east-1",
                              aws_access_key_id=KEY, aws_secret_access_key=SECRET)
        # MinIO's answer to this header, with an empty body, leaves botocore waiting.
        client.meta.events.register("before-send.s3", _drop_expect)
        _await_bucket(client)
        yield client
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Prefix:
    """Stands in for harness.bucket.Bucket. Names are relative to `prefix`."""

    name = BUCKET
    kind = "s3"

    def __init__(self, client: Any, prefix: str) -> None:
        self._client = client
        self.prefix = prefix

    def _key(self, name: str) -> dict[str, str]:
        return {"Bucket": BUCKET, "Key": self.prefix + name}

    def put(self, name: str, data: bytes, metadata: Mapping[str, str] | None = None) -> None:
        self._client.put_object(**self._key(name), Body=data, Metadata=metadata or {})

    def put_many(self, objects: Mapping[str, bytes]) -> None:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self.put, objects.keys(), objects.values()))

    def put_generated(self, name: str, size: int, seed: int = 0) -> None:
        self.put(name, b"".join(generate(size, seed)))

    def load(self, folder: str | Path, prefix: str = "") -> None:
        """Copies the files of a tree, or one file under its own name."""
        source = Path(folder)
        root = source if source.is_dir() else source.parent
        self.put_many({f"{prefix}{path.relative_to(root)}": path.read_bytes()
                       for path in [source, *source.rglob("*")] if path.is_file()})

    def get(self, name: str) -> bytes:
        return bytes(self._client.get_object(**self._key(name))["Body"].read())

    def stat(self, name: str) -> dict[str, Any] | None:
        try:
            head = self._client.head_object(**self._key(name))
        except ClientError as error:
            if error.response["Error"]["Code"] != "404":
                raise
            return None
        return {"size": str(head["ContentLength"]), "contentType": head.get("ContentType"),
                "generation": head["ETag"],
                "metadata": {key.lower(): value for key, value in head["Metadata"].items()}}

    def names(self) -> list[str]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=BUCKET, Prefix=self.prefix)
        return sorted(entry["Key"].removeprefix(self.prefix)
                      for page in pages for entry in page.get("Contents", []))

    def folders(self) -> list[str]:
        return []

    def delete(self, name: str) -> None:
        self._client.delete_object(**self._key(name))
