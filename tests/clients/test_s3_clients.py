"""rclone and boto3 understand the S3 face, with signatures verified.

boto3 runs under the Python of $PROGRAMS.
"""

import json
import os
import random
import subprocess
import textwrap
from pathlib import Path

import pytest
from emulator.client import Emulator
from harness import peers
from harness.bucket import Bucket
from harness.mount import ROOT

MIB = 1 << 20
DATA = random.Random(1).randbytes(11 * MIB + 5)
NAMES = ["a#b", "a?b=c", "a%2Fb", "a+b", "a b", "caf\u00e9", "it's <&>", "d/e~f"]
PYTHON = Path(os.environ.get("PROGRAMS", ROOT / "build/programs")).resolve() / "bin/python"
PRELUDE = """
import json, sys, boto3, botocore.exceptions
s3 = boto3.client("s3", endpoint_url=sys.argv[1], verify=False)
B = {"Bucket": "test-bucket"}
def refusal(call, **arguments):
    try:
        call(**B, **arguments)
    except botocore.exceptions.ClientError as error:
        return error.response["Error"]["Code"]
def pages(name, **arguments):
    return list(s3.get_paginator(name).paginate(**B, **arguments))
"""


def s3_bucket(emulator, **settings):
    emulator.configure(s3_keys={"id": ["secret", "token"]})
    return Bucket(emulator, "test-bucket", "s3", **settings)


@pytest.fixture
def bucket(emulator):
    return s3_bucket(emulator)


@pytest.fixture
def run(tmp_path):
    """Runs a program that finds no credentials or configuration but ours."""

    def start(*command, secret="secret"):
        env = {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true", "LANG": "C.UTF-8",
               "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": secret,
               "AWS_SESSION_TOKEN": "token", "AWS_DEFAULT_REGION": "us-east-1"}
        return subprocess.run(command, env=env, cwd=tmp_path, check=True, timeout=60, text=True,
                              stdout=subprocess.PIPE).stdout

    return start


@pytest.fixture
def rclone(emulator, run):
    flags = ["--config=", "--retries=1", "--low-level-retries=1", "--s3-provider=Other",
             "--s3-env-auth", "--s3-no-check-bucket", f"--s3-endpoint={emulator.url}",
             "--s3-upload-cutoff=5M", "--s3-chunk-size=5M", "--s3-copy-cutoff=5M",
             "--s3-use-multipart-etag=true"]
    return lambda *arguments, **how: run(peers.program("rclone"), *flags, *arguments, **how)


@pytest.fixture
def boto(emulator, run):
    """boto(script) returns what the script leaves in `result`."""

    def start(script, url=emulator.url):
        source = PRELUDE + textwrap.dedent(script) + "\nprint(json.dumps(result))"
        return json.loads(run(PYTHON, "-W", "ignore", "-c", source, url))

    return start


@pytest.mark.parametrize("version", [1, 2])
def test_rclone_round_trips_awkward_names(emulator, bucket, rclone, tmp_path, version):
    (tmp_path / "in/d").mkdir(parents=True)
    for name in NAMES:
        (tmp_path / "in" / name).write_text(name)
    rclone("copy", "in", ":s3:test-bucket")
    assert bucket.names() == sorted(NAMES)
    emulator.configure(page_size=3)
    listing = [f"--s3-list-version={version}", "--s3-list-url-encode=true"]
    rclone("copy", *listing, ":s3:test-bucket", "out")
    assert [(tmp_path / "out" / name).read_text() for name in NAMES] == NAMES


def test_rclone_uploads_and_moves_in_parts(emulator, bucket, rclone, tmp_path):
    (tmp_path / "big").write_bytes(DATA)
    rclone("copyto", "big", ":s3:test-bucket/big")
    rclone("moveto", ":s3:test-bucket/big", ":s3:test-bucket/moved")
    assert (bucket.names(), bucket.get("moved") == DATA, bucket.uploads()) == (["moved"], True, [])
    requests = emulator.counters().requests
    assert (requests["multipart_part"], requests["multipart_copy"]) == (3, 3)


def test_rclone_with_a_wrong_secret_is_refused(bucket, rclone, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        rclone("lsf", ":s3:test-bucket", secret="wrong")
    assert "SignatureDoesNotMatch" in capfd.readouterr().err


def test_boto3_writes_lists_and_deletes_conditionally(emulator, bucket, boto):
    emulator.configure(page_size=3)
    emulator.add_fault("error_in_200", op="rewrite")
    result = boto(f"""
        for name in {NAMES!r}:
            s3.put_object(**B, Key=name, Body=b"data", IfNoneMatch="*", Metadata={{"A": "1  2"}})
        keys = [item["Key"] for page in pages("list_objects_v2") for item in page["Contents"]]
        s3.copy_object(**B, Key="copy", CopySource={{**B, "Key": "a+b"}})
        result = [keys, refusal(s3.put_object, Key="copy", IfNoneMatch="*"),
                  refusal(s3.delete_object, Key="copy", IfMatch="0"),
                  refusal(s3.get_object, Key="none"), s3.head_object(**B, Key="copy")["Metadata"]]
        s3.delete_objects(**B, Delete={{"Objects": [{{"Key": key}} for key in keys]}})
    """)
    assert result == [sorted(NAMES), *["PreconditionFailed"] * 2, "NoSuchKey", {"a": "1  2"}]
    assert (bucket.names(), emulator.counters().requests["rewrite"]) == (["copy"], 2)


def test_both_clients_see_old_versions(emulator, boto, rclone):
    bucket = s3_bucket(emulator, versioning=True)
    for data in (b"1", b"22", b"333"):
        bucket.put("a+b", data)
    bucket.delete("a+b")
    emulator.configure(page_size=1)
    result = boto("""
        found = [item for page in pages("list_object_versions")
                 for item in page.get("Versions", [])]
        result = [s3.get_object(**B, Key=item["Key"], VersionId=item["VersionId"])["Body"]
                  .read().decode() for item in found]
    """)
    assert result == ["333", "22", "1"]
    sizes = rclone("lsf", "--format=s", "--s3-versions", ":s3:test-bucket")
    assert sorted(sizes.split()) == ["1", "2", "3"]


def test_boto3_follows_a_bucket_to_its_region(emulator, bucket, boto):
    emulator.configure(s3_region="eu-west-1")
    assert boto('result = s3.get_bucket_location(**B)["LocationConstraint"]') == "eu-west-1"


def test_boto3_sends_checksums_in_trailers_over_tls(boto, tmp_path):
    (tmp_path / "big").write_bytes(DATA)
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=s3",
                    "-out", "cert", "-keyout", "key"], cwd=tmp_path, check=True)
    with Emulator(tls=(tmp_path / "cert", tmp_path / "key")) as secure:
        bucket = s3_bucket(secure)
        result = boto("""
            s3.upload_file("big", B["Bucket"], "parts")
            s3.put_object(**B, Key="whole", Body=open("big", "rb"))
            reads = [s3.get_object(**B, Key=key) for key in ("parts", "whole")]
            result = [[read["ChecksumType"], len(read["Body"].read())] for read in reads]
        """, secure.url)
        assert result == [["COMPOSITE", len(DATA)], ["FULL_OBJECT", len(DATA)]]
        assert bucket.get("parts") == bucket.get("whole") == DATA
        uploads = [request for request in secure.requests() if request["method"] == "PUT"]
        assert {request["headers"]["Content-Encoding"] for request in uploads} == {"aws-chunked"}
