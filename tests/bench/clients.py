"""The mounts being compared."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Callable

from bench.results import LOCAL, OURS
from bench.workload import CACHED_RCLONE, NEWER_READERS, ON_FLAT, UNCACHED
from gcs.prefix import REAL_SERVICE
from harness import peers
from harness.mount import CLOSED_PORT, Environment, Mount

VERSION = re.compile(r"^(gcsfuse version|rclone|Amazon .* File System) \S+", re.MULTILINE)
GO_COMMIT = re.compile(rb"\nbuild\tvcs\.revision=([0-9a-f]{9})")


@dataclass(frozen=True)
class Source:
    """What to mount."""

    url: str | None  # None is the real service
    bucket: str
    prefix: str = ""
    env: Environment = field(default_factory=dict)
    grpc_url: str | None = None

    def only_dir(self) -> list[str]:
        return [f"--only-dir={self.prefix}"] if self.prefix else []


@dataclass(frozen=True)
class Setting:
    """All that a client needs to make one mount."""

    source: Source
    path: Path
    cache_dir: Path
    timeout: float
    our_binary: Path
    our_flags: tuple[str, ...]


def ours(s: Setting) -> Mount:
    return Mount(
        s.source.url or REAL_SERVICE,
        s.source.bucket,
        *s.our_flags,
        *s.source.only_dir(),
        *([f"--grpc-endpoint={s.source.grpc_url}"] if s.source.grpc_url else []),
        binary=s.our_binary,
        env=s.source.env,
        path=s.path,
        anonymous=s.source.url is not None,
        timeout=s.timeout,
    )


def gcsfuse(s: Setting, *flags: str) -> Mount:
    flags = (*flags, *s.source.only_dir())
    return peers.mount_gcsfuse(
        s.source.url, s.source.bucket, s.path, *flags, env=s.source.env, timeout=s.timeout
    )


def rclone(s: Setting, *flags: str) -> Mount:
    root = f"{s.source.bucket}/{s.source.prefix}".rstrip("/")
    return peers.mount_rclone(
        s.source.url, root, s.path, *flags, env=s.source.env, timeout=s.timeout
    )


def tuned_gcsfuse(s: Setting) -> Mount:
    mount = gcsfuse(
        s,
        f"--cache-dir={s.cache_dir}",
        "--file-cache-enable-parallel-downloads",
        "--file-cache-download-chunk-size-mb=32",
        "--stat-cache-max-size-mb=-1",
        "--type-cache-max-size-mb=-1",
        "--metadata-cache-ttl-secs=-1",
        "--write-global-max-blocks=-1",
    )
    try:
        device = mount.path.stat().st_dev
        bdi = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}")
        (bdi / "read_ahead_kb").write_text("1024")
    except OSError:
        mount.close()
        raise
    return mount


def tuned_rclone(s: Setting) -> Mount:
    # With a larger read_ahead_kb, rclone takes reordered reads for seeks and slows down.
    return rclone(s, "--vfs-read-chunk-streams=16", "--vfs-read-chunk-size=16M")


def cached_rclone(s: Setting) -> Mount:
    # Without a cache, rclone fails Spark's writes and downloads a mapped file many times over.
    return rclone(s, "--vfs-cache-mode=full", "--vfs-write-back=1ms", f"--cache-dir={s.cache_dir}")


def rclone_on_s3(s: Setting) -> Mount:
    # Without the last, it asks for the time of every file that it lists.
    flags = ("--vfs-read-chunk-streams=16", "--vfs-read-chunk-size=16M",
             "--s3-upload-concurrency=16", "--s3-chunk-size=16M", "--use-server-modtime")
    return peers.mount_rclone_s3(str(s.source.url), s.source.bucket, s.path, *flags,
                                 timeout=s.timeout)


def s3fs(s: Setting) -> Mount:
    keys = {"AWS_ACCESS_KEY_ID": "unchecked", "AWS_SECRET_ACCESS_KEY": "unchecked"}
    options = ("parallel_count=16", "multireq_max=64")
    return peers.mount_s3fs(str(s.source.url), s.source.bucket, s.path, *options, env=keys,
                            timeout=s.timeout)


def gcsfuse_with(flag: str) -> Callable[[Setting], Mount]:
    return lambda s: gcsfuse(s, flag)


CLIENTS: dict[str, Callable[[Setting], Mount]] = {
    OURS: ours,
    ON_FLAT: ours,
    UNCACHED: ours,
    "gcsfuse": gcsfuse,
    "gcsfuse-tuned": tuned_gcsfuse,
    **{name: gcsfuse_with(flag) for name, flag in NEWER_READERS.items()},
    "rclone": rclone,
    "rclone-tuned": tuned_rclone,
    CACHED_RCLONE: cached_rclone,
    "rclone-s3": rclone_on_s3,
    "s3fs": s3fs,
}


def peer_program(client: str) -> Path | None:
    if client == "s3fs":
        return Path("/usr/bin/s3fs")
    is_peer = client != LOCAL and not client.startswith(OURS)
    return peers.program(client.split("-")[0]) if is_peer else None


@cache
def peer_version(client: str) -> str | None:
    """None if it is no peer, or if the program in $PEERS is too old to be this client."""
    if not (program := peer_program(client)):
        return None
    flags = [NEWER_READERS[client]] if client in NEWER_READERS else []
    answer = subprocess.run(
        [program, *flags, "--version"],
        env={"GCE_METADATA_HOST": CLOSED_PORT, "AWS_EC2_METADATA_DISABLED": "true"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    if answer.returncode != 0:
        return None
    found = VERSION.search(answer.stdout)
    version = found[0] if found else f"{program.name} version unknown"
    # A plain `go build` leaves the version unknown, but records the commit in the program.
    if "unknown" in version and (commit := GO_COMMIT.search(program.read_bytes())):
        return version.replace("version unknown", f"at commit {commit[1].decode()}")
    return version
