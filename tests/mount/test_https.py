"""Certificates are checked, for the bucket's server and for the token server."""

import json
import subprocess
from contextlib import ExitStack

import pytest
from emulator.client import Emulator
from harness.certificates import Authority
from harness.credentials import TOKENS, TokenServer
from support import MIB, digest, noise

pytestmark = pytest.mark.kinds("flat")


@pytest.fixture
def https_emulator(authority, bucket):
    with ExitStack() as servers:
        yield lambda **certificate: servers.enter_context(
            Emulator([bucket.name], tls=authority.issue(**certificate))
        )


def test_a_large_file_over_https(https_emulator, bucket, mount, trusting):
    server, data = https_emulator(), noise(12 * MIB + 1)
    server.put(bucket.name, "file", data)
    assert digest((mount(url=server.url, env=trusting).path / "file").read_bytes()) == digest(data)


def test_an_authority_in_a_folder(https_emulator, bucket, mount, authority):
    server, folder = https_emulator(), authority.certificate.parent
    server.put(bucket.name, "file", b"data")
    subprocess.run(["openssl", "rehash", folder], check=True)
    mounted = mount(url=server.url, env={"SSL_CERT_DIR": str(folder)})
    assert (mounted.path / "file").read_bytes() == b"data"


@pytest.mark.parametrize("empty", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_an_empty_variable_counts_as_unset(https_emulator, mount, authority, trusting, empty):
    folder = authority.certificate.parent
    subprocess.run(["openssl", "rehash", folder], check=True)
    env = trusting | {"SSL_CERT_DIR": str(folder), empty: ""}
    assert mount(url=https_emulator().url, env=env).is_mounted()


def test_an_unknown_authority(https_emulator, mount_error, tmp_path):
    server, stranger = https_emulator(), Authority(tmp_path / "stranger")
    for env in {}, {"SSL_CERT_FILE": str(stranger.certificate)}:
        assert "certificate" in mount_error(url=server.url, env=env)
    assert server.counters().total == 0


def test_an_authority_with_the_right_name_and_another_key(https_emulator, mount_error, tmp_path):
    (tmp_path / "other").mkdir()
    server, namesake = https_emulator(), Authority(tmp_path / "other" / "authority")
    line = mount_error(url=server.url, env={"SSL_CERT_FILE": str(namesake.certificate)})
    assert "certificate signature failure" in line
    assert server.counters().total == 0


@pytest.mark.parametrize(
    "certificate, cause",
    [({"host": "elsewhere.invalid"}, "subject name"), ({"days_left": -1}, "expired")],
    ids=["wrong host", "expired"],
)
def test_a_bad_certificate(https_emulator, mount_error, trusting, certificate, cause):
    server = https_emulator(**certificate)
    line = mount_error(url=server.url, env=trusting)
    assert "certificate" in line and cause in line
    assert server.counters().total == 0


def test_a_missing_certificate_file(https_emulator, mount_error, tmp_path):
    absent = str(tmp_path / "absent.pem")
    assert absent in mount_error(url=https_emulator().url, env={"SSL_CERT_FILE": absent})


def test_only_a_trusted_token_server_gets_the_secret(
    emulator, mount, mount_error, authority, trusting, tmp_path
):
    emulator.configure(tokens=TOKENS)
    key_file = tmp_path / "key.json"
    with TokenServer(tls=authority.issue()) as server:
        key_file.write_text(json.dumps(server.authorized_user()))
        line = mount_error("--key-file", key_file, anonymous=False)
        assert "token server" in line and "certificate" in line
        assert server.requests == []
        mount("--key-file", key_file, anonymous=False, env=trusting)
        assert server.requests == ["authorized_user"]
