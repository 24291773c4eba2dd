"""Finding credentials, getting tokens and renewing them, against a local token server."""

import errno
import json
import os
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness.credentials import SECRET, TOKENS, TokenServer, pem, signing_key
from harness.mount import CLOSED_PORT
from harness.process import wait_until
from support import KIB, MIB, fails_with, together

pytestmark = pytest.mark.kinds("flat")

GCLOUD_FILE = "application_default_credentials.json"
REVOKED = 400, json.dumps({"error": "invalid_grant", "error_description": f"bad {SECRET}"})
# So that every lookup is a request, which carries a token.
UNCACHED = "--metadata-cache-negative-ttl-secs=0"
every_kind = pytest.mark.parametrize("kind", ["service_account", "authorized_user", "metadata"])


@pytest.fixture
def server(emulator, bucket):
    emulator.configure(tokens=TOKENS)
    bucket.put("file", b"data")
    with TokenServer() as server:
        yield server


@pytest.fixture
def save(tmp_path):
    """Writes fields as JSON, or bytes as they are, and returns the path."""

    def write(content, name="key.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return str(path)

    return write


@pytest.fixture
def using(server, save):
    """The options that make a mount use one kind of credential."""

    def options(kind="metadata"):
        if kind == "metadata":
            return {"anonymous": False, "env": {"GCE_METADATA_HOST": server.host}}
        path = save(getattr(server, kind)())
        return {"anonymous": False, "env": {"GOOGLE_APPLICATION_CREDENTIALS": path}}

    return options


@pytest.fixture
def key_file_error(server, save, mount_error):
    def attempt(content):
        path = save(content)
        line = mount_error("--key-file", path, anonymous=False)
        assert path in line and SECRET not in line
        assert server.requests == []
        return line

    return attempt


@pytest.fixture
def token_in_use(emulator):
    """Makes the mount ask the bucket something, and returns the token that it sent."""

    def probe(mounted):
        os.listdir(mounted.path)
        return emulator.requests()[-1]["headers"]["Authorization"].removeprefix("Bearer ")

    return probe


@every_kind
def test_one_token_serves_every_request(emulator, server, mount, using, kind):
    assert (mount(**using(kind)).path / "file").read_bytes() == b"data"
    assert server.requests == [kind]
    assert {r["headers"]["Authorization"] for r in emulator.requests()} == {f"Bearer {TOKENS[0]}"}


@pytest.mark.parametrize("first", range(4), ids=["flag", "variable", "CLOUDSDK_CONFIG", "HOME"])
def test_the_order_of_search(server, save, mount, first):
    names = ["flag", "variable", f"sdk/{GCLOUD_FILE}", f"home/.config/gcloud/{GCLOUD_FILE}"]
    paths = [save(b"broken", name) for name in names]
    save(server.authorized_user(), names[first])
    env = {
        "GOOGLE_APPLICATION_CREDENTIALS": paths[1] if first <= 1 else "",
        "CLOUDSDK_CONFIG": os.path.dirname(paths[2]) if first <= 2 else "",
        "HOME": paths[3].partition("/.config")[0],
        "GCE_METADATA_HOST": server.host,
    }
    mount(*(["--key-file", paths[0]] if first == 0 else []), anonymous=False, env=env)
    assert server.requests == ["authorized_user"]


def test_anonymous_access_uses_no_credentials(emulator, server, mount, using):
    emulator.configure(tokens=None)
    assert (mount(env=using("service_account")["env"]).path / "file").read_bytes() == b"data"
    assert server.requests == []
    assert not any("Authorization" in request["headers"] for request in emulator.requests())


def test_a_detached_daemon_keeps_a_key_file_given_by_a_relative_path(
    emulator, server, save, mount, monkeypatch, tmp_path
):
    save(server.service_account())
    monkeypatch.chdir(tmp_path)
    mounted = mount("--key-file=key.json", anonymous=False, foreground=False)
    os.remove("key.json")
    emulator.configure(tokens=TOKENS[1:])
    assert (mounted.path / "file").read_bytes() == b"data"


def test_the_metadata_server_is_not_reached_through_a_proxy(server, mount, using):
    options = using()
    options["env"] |= {"http_proxy": f"http://{CLOSED_PORT}"}
    # libcurl takes this name for loopback, but the rules for proxies do not.
    options["env"]["GCE_METADATA_HOST"] = f"metadata.localhost:{server.server_port}"
    mount(**options)
    assert server.requests == ["metadata"]


def test_no_credentials_at_all(emulator, mount_error):
    line = mount_error(anonymous=False)
    for advice in "no credentials", "--key-file", "gcloud auth", "--anonymous-access":
        assert advice in line
    assert emulator.counters().total == 0


def test_a_missing_file_is_not_passed_over(server, mount_error, using):
    options = using("service_account")
    options["env"]["GCE_METADATA_HOST"] = server.host
    os.remove(options["env"]["GOOGLE_APPLICATION_CREDENTIALS"])
    line = mount_error(**options)
    assert "GOOGLE_APPLICATION_CREDENTIALS" in line and "No such file" in line
    assert server.requests == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_saved_on_windows(server, save, mount, encoding):
    text = json.dumps(server.authorized_user(), indent=2, ensure_ascii=False)
    content = f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding)
    mount("--key-file", save(content), anonymous=False)
    assert server.requests == ["authorized_user"]


def test_a_key_file_may_have_one_mebibyte(server, save, mount, key_file_error):
    content = json.dumps(server.service_account()).encode().ljust(MIB)
    assert "larger than 1 MiB" in key_file_error(content + b" ")
    mount("--key-file", save(content), anonymous=False)
    assert server.requests == ["service_account"]


@pytest.mark.parametrize("path, cause", [("/dev/zero", "larger than"), ("/", "Is a directory")])
def test_a_key_file_that_is_no_file(mount_error, path, cause):
    assert cause in mount_error("--key-file", path, anonymous=False)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "not valid JSON"),
        (f'{{\n"refresh_token": "{SECRET}', "not valid JSON (line 2"),
        (f'{{"refresh_token": {SECRET}}}', "not valid JSON"),
        ('{"type": "service_account", "type": "authorized_user"}', "twice"),
        ("[]", 'no "type"'),
        ('{"type": "no_such\\nkind"}', "no_such"),
    ],
)
def test_a_malformed_key_file(key_file_error, text, cause):
    assert cause in key_file_error(text.encode())


@pytest.mark.parametrize(
    "kind, field, value",
    [
        ("service_account", "client_email", None),
        ("service_account", "private_key", SECRET),
        ("service_account", "token_uri", "file:///token"),
        ("authorized_user", "token_uri", 7),
        ("authorized_user", "refresh_token", ""),
        ("authorized_user", "client_id", 7),
    ],
)
def test_a_bad_field_is_named(server, key_file_error, kind, field, value):
    assert f'"{field}"' in key_file_error(getattr(server, kind)() | {field: value})


def test_a_private_key_that_cannot_sign(server, key_file_error):
    for key in pem(signing_key(), b"passphrase"), pem(ec.generate_private_key(ec.SECP256R1())):
        assert "unencrypted RSA" in key_file_error(server.service_account() | {"private_key": key})


@pytest.mark.parametrize(
    "kind, advice",
    [("service_account", "clock"), ("authorized_user", "gcloud auth"), ("metadata", "attach")],
)
def test_a_refusal_says_what_to_do(server, mount_error, using, kind, advice):
    server.replies = [REVOKED] * 10
    line = mount_error(**using(kind))
    assert "invalid_grant" in line and advice in line and SECRET not in line


@pytest.mark.parametrize(
    "body, cause",
    [
        (f"<html>{SECRET}</html>", "no access token"),
        (json.dumps({"access_token": f"{SECRET}\r\nX-Extra: 1"}), "not allowed"),
        (json.dumps({"access_token": SECRET.ljust(16 * KIB + 1, "x")}), "longer than 16 KiB"),
        (" " * (64 * KIB + 1), "longer than allowed"),
    ],
    ids=["html", "line break", "long token", "long reply"],
)
def test_a_reply_with_no_usable_token(emulator, server, mount_error, using, body, cause):
    server.replies = [(200, body)] * 10
    line = mount_error(**using())
    assert cause in line and SECRET not in line
    assert emulator.counters().total == 0


def test_the_longest_token(emulator, server, mount, using):
    token = "x" * (16 * KIB)
    emulator.configure(tokens=[token])
    server.replies = [(200, json.dumps({"access_token": token}))]
    assert (mount(**using()).path / "file").read_bytes() == b"data"


def test_a_busy_token_server_is_asked_again(server, mount, using):
    in_words = {"error": "temporarily_unavailable"}, {"error_description": "internal_failure"}
    server.replies = [(503, ""), (429, ""), *((400, json.dumps(body)) for body in in_words)]
    assert (mount(**using()).path / "file").read_bytes() == b"data"
    assert len(server.requests) == 5


def test_any_status_of_success_may_bring_a_token(server, mount, using, token_in_use):
    server.replies = [(201, json.dumps({"access_token": TOKENS[7]}))]
    assert token_in_use(mount(UNCACHED, **using())) == TOKENS[7]


def test_a_token_is_renewed_early_and_nobody_waits(server, mount, using, token_in_use):
    server.lifetime = "4"
    mounted = mount(UNCACHED, **using())
    server.lifetime = 3600
    server.answering.clear()
    wait_until(lambda: token_in_use(mounted) and len(server.requests) == 2, "a renewal")
    assert token_in_use(mounted) == TOKENS[0]
    server.answering.set()
    wait_until(lambda: token_in_use(mounted) == TOKENS[1], "the new token")
    assert len(server.requests) == 2


def test_a_valid_token_outlasts_a_failed_renewal(server, mount, using, token_in_use):
    server.lifetime = 4
    mounted = mount(UNCACHED, **using())
    server.replies = [REVOKED]
    wait_until(lambda: token_in_use(mounted) and "cannot renew" in mounted.log(), "the failure")
    assert token_in_use(mounted) == TOKENS[0]
    wait_until(lambda: token_in_use(mounted) == TOKENS[1], "another try")


def test_an_expired_token_is_never_sent(server, mount, using, token_in_use):
    server.lifetime = 0.1
    mounted = mount(UNCACHED, **using())
    old = token_in_use(mounted)
    time.sleep(0.1)
    assert token_in_use(mounted) != old


def test_requests_refused_together_share_one_renewal(emulator, bucket, server, mount, using):
    bucket.put_many({name: name.encode() for name in "abcdefgh"})
    mounted = mount(**using())
    emulator.configure(tokens=TOKENS[1:], latency_ms=50)
    contents = together(lambda name: (mounted.path / name).read_text(), "abcdefgh")
    assert contents == list("abcdefgh")
    assert len(server.requests) == 2


def test_a_second_refusal_is_final_for_that_request(emulator, server, mount, using):
    mounted = mount(**using())
    emulator.add_fault("status", op="read", status=401, times=None)
    with open(mounted.path / "file", "rb", buffering=0) as file, fails_with(errno.EACCES):
        file.read(4)
    # The open fetches too, and the kernel may try a failed read once more.
    assert emulator.counters().requests["read"] in (4, 6)
    emulator.clear_faults()
    assert (mounted.path / "file").read_bytes() == b"data"


def test_unmounting_does_not_wait_for_a_renewal(server, mount, using, token_in_use):
    server.lifetime = 4
    mounted = mount(UNCACHED, **using())
    server.answering.clear()
    wait_until(lambda: token_in_use(mounted) and len(server.requests) == 2, "a renewal")
    assert mounted.unmount() == 0


@every_kind
def test_a_trace_log_holds_no_secret(emulator, server, mount, using, kind):
    mounted = mount("--log-severity=trace", **using(kind))
    emulator.configure(tokens=TOKENS[1:])
    server.replies = [(503, REVOKED[1])]
    assert (mounted.path / "file").read_bytes() == b"data"
    assert mounted.unmount() == 0
    assert "got an access token" in mounted.log()
    signatures = [jwt.rpartition(".")[2] for jwt in server.assertions]
    for secret in SECRET, pem(signing_key()).splitlines()[2], *signatures:
        assert secret not in mounted.log()
