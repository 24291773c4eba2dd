"""--memory-limit holds over TLS, with as many authorities as a real system has."""

import subprocess

import pytest
from emulator.client import Emulator
from harness.certificates import Authority
from harness.mount import release_binary
from support import MIB, together


def copy(source, target):
    subprocess.run(["dd", f"if={source}", f"of={target}", "bs=1M", "status=none"], check=True)


@pytest.mark.kinds("flat", "rapid")
def test_readers_and_writers_at_once(bucket, bucket_kind, mount, tmp_path):
    # Each file that is being written has a gRPC stream, while HTTP connections are few.
    limit, copies = (44, 96) if bucket_kind == "rapid" else (32, 16)
    authority = Authority(tmp_path / "authority")
    folder = authority.certificate.parent
    subprocess.run(["openssl", "rehash", folder], check=True)
    names = [str(index) for index in range(copies)]
    data = bytes(2 * MIB)
    with Emulator([f"{bucket.name}:{bucket_kind}"], tls=authority.issue()) as server:
        for name in names:
            server.put(bucket.name, name, data)
        flags = f"--memory-limit={limit}", f"--temp-dir={tmp_path}"
        env = {"SSL_CERT_DIR": str(folder)}
        mounted = mount(*flags, url=server.url, env=env, binary=release_binary())
        together(lambda name: copy(mounted.path / name, mounted.path / f"{name}.copy"), names)
        assert server.get(bucket.name, "0.copy") == data
        assert mounted.peak_rss() <= limit * MIB
