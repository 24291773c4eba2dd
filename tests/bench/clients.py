"""The mounts being compared."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from harness import peers
from harness.mount import Mount

OURS = "ours"


@dataclass(frozen=True)
class Setting:
    """All that a client needs to make one mount."""

    url: str
    bucket: str
    path: Path
    cache_dir: Path
    timeout: float
    our_binary: Path
    our_flags: tuple[str, ...]


def ours(s: Setting) -> Mount:
    return Mount(s.url, s.bucket, *s.our_flags, binary=s.our_binary, path=s.path, timeout=s.timeout)


def gcsfuse(s: Setting, *flags: str) -> Mount:
    return peers.mount_gcsfuse(s.url, s.bucket, s.path, *flags, timeout=s.timeout)


def rclone(s: Setting, *flags: str) -> Mount:
    return peers.mount_rclone(s.url, s.bucket, s.path, *flags, timeout=s.timeout)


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


CLIENTS: dict[str, Callable[[Setting], Mount]] = {
    OURS: ours,
    "gcsfuse": gcsfuse,
    "gcsfuse-tuned": tuned_gcsfuse,
    "rclone": rclone,
    "rclone-tuned": tuned_rclone,
}
