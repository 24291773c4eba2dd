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


def rclone_s3_flags(url: str) -> list[str]:
    return ["--s3-provider=Other", f"--s3-endpoint={url}", "--s3-no-check-bucket"]


def mount_rclone_s3(url: str, bucket: str, path: Path, *flags: str, timeout: float) -> Mount:
    _require_isolation("rclone")
    command = [str(program("rclone")), "mount", "--config=", *rclone_s3_flags(url), *flags]
    return Mount.of_command([*command, f":s3:{bucket}", path], path, None, timeout)


def mount_s3fs(
    url: str, bucket: str, path: Path, *options: str, env: Environment, timeout: float = LIFETIME
) -> Mount:
    """Debian's. `bucket` may go on with a slash and a prefix, and `env` has the keys."""
    _require_isolation("s3fs")
    name, _, prefix = bucket.rstrip("/").partition("/")
    listed = ",".join([f"url={url}", "use_path_request_style", *options])
    command = ["s3fs", f"{name}:/{prefix}" if prefix else name, str(path), "-f", "-o", listed]
    return Mount.of_command(command, path, env, timeout)


def _require_isolation(name: str) -> None:
    if not network.is_isolated():
        raise RuntimeError(f"{name} may only run with loopback alone: use `unshare --net`")
