"""Mounting with Google's gcsfuse and with rclone, found in $PEERS/bin.

A `url` of None stands for the real service, with the credentials that `env` leads to.
"""

import os
from pathlib import Path

from harness import network
from harness.mount import LIFETIME, ROOT, Environment, Mount


def program(name: str) -> Path:
    return Path(os.environ.get("PEERS", ROOT / "build/peers")).resolve() / "bin" / name


def mount_gcsfuse(
    url: str | None,
    bucket: str,
    path: Path,
    *flags: str,
    env: Environment | None = None,
    timeout: float = LIFETIME,
) -> Mount:
    arguments = ["--foreground", "--implicit-dirs", "--rename-dir-limit=1000000"]
    if url is not None:
        _require_isolation("gcsfuse")
        arguments += ["--anonymous-access", "--disable-autoconfig", "--enable-hns=false"]
        arguments += [f"--custom-endpoint={url}/storage/v1/"]
    command = [program("gcsfuse"), *arguments, *flags, bucket, path]
    return Mount.of_command(list(map(str, command)), path, env, timeout)


def mount_rclone(
    url: str | None,
    bucket: str,
    path: Path,
    *flags: str,
    env: Environment | None = None,
    timeout: float = LIFETIME,
) -> Mount:
    """`bucket` may go on with a slash and a prefix."""
    arguments = [
        "mount",
        "--config=",
        "--gcs-bucket-policy-only",
        "--gcs-no-check-bucket",
        "--gcs-directory-markers",
    ]
    if url is None:
        arguments += ["--gcs-env-auth"]
    else:
        _require_isolation("rclone")
        arguments += ["--gcs-anonymous", f"--gcs-endpoint={url}/storage/v1/"]
    command = [program("rclone"), *arguments, *flags, f":gcs:{bucket}", path]
    return Mount.of_command(list(map(str, command)), path, env, timeout)


def _require_isolation(name: str) -> None:
    if not network.is_isolated():
        raise RuntimeError(f"{name} may only run with loopback alone: use `unshare --net`")
