"""Mounting the emulator with Google's gcsfuse and with rclone, found in $PEERS/bin."""

import os
from pathlib import Path

from harness import network
from harness.mount import LIFETIME, ROOT, Mount


def program(name: str) -> Path:
    return Path(os.environ.get("PEERS", ROOT / "build/peers")).resolve() / "bin" / name


def mount_gcsfuse(
    url: str, bucket: str, path: Path, *flags: str, timeout: float = LIFETIME
) -> Mount:
    arguments = [
        "--foreground",
        "--anonymous-access",
        "--disable-autoconfig",
        "--enable-hns=false",
        "--implicit-dirs",
        "--rename-dir-limit=1000000",
        f"--custom-endpoint={url}/storage/v1/",
    ]
    return _mount("gcsfuse", [*arguments, *flags, bucket], path, timeout)


def mount_rclone(
    url: str, bucket: str, path: Path, *flags: str, timeout: float = LIFETIME
) -> Mount:
    arguments = [
        "mount",
        "--config=",
        "--gcs-anonymous",
        "--gcs-bucket-policy-only",
        "--gcs-no-check-bucket",
        "--gcs-directory-markers",
        f"--gcs-endpoint={url}/storage/v1/",
    ]
    return _mount("rclone", [*arguments, *flags, f":gcs:{bucket}"], path, timeout)


def _mount(name: str, arguments: list[str], path: Path, timeout: float) -> Mount:
    if not network.is_isolated():
        raise RuntimeError(f"{name} may only run with loopback alone: use `unshare --net`")
    return Mount.of_command([program(name), *arguments, path], path, timeout=timeout)
