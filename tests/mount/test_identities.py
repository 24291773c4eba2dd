"""Token URLs, federation, impersonation, projects, universes and proxies, against local mocks."""

import base64
import json
import subprocess
from urllib.parse import parse_qsl

import pytest
from harness.credentials import (
    PLATFORM_SCOPE,
    SECRET,
    STORAGE_SCOPE,
    TOKENS,
    TokenServer,
    check_jwt,
)
from harness.mount import CLOSED_PORT, Mount, default_binary, isolated_environment
from harness.process import wait_until
from harness.scripted_server import ScriptedServer

pytestmark = pytest.mark.kinds("flat")

ACCOUNT = "/v1/projects/-/serviceAccounts/target@example.test:generateAccessToken"
SUBJECT = f"{SECRET}+subject&="
GRANTED = f"granted-{SECRET}"
FUTURE, PAST = "2999-01-01T00:00:00Z", "2001-01-01T00:00:00+01:00"
AS_JSON = {"format": {"type": "json", "subject_token_field_name": "id"}}
NO_WAY_OUT = f"http://{CLOSED_PORT}"


@pytest.fixture
def server(bucket):
    bucket.put("file", b"data")
    with ScriptedServer() as server:
        server.replies[f"POST {ACCOUNT}"] = {"accessToken": GRANTED, "expireTime": FUTURE}
        server.replies["POST /sts"] = {"access_token": TOKENS[0], "expires_in": 3600}
        yield server


@pytest.fixture
def oauth():
    with TokenServer() as oauth:
        yield oauth


@pytest.fixture
def key(tmp_path):
    """Saves a key file and returns the flag that names it."""

    def save(fields):
        (tmp_path / "key.json").write_text(json.dumps(fields))
        return f"--key-file={tmp_path}/key.json"

    return save


@pytest.fixture
def external(server, tmp_path):
    (tmp_path / "subject").write_text(SUBJECT)
    return {
        "type": "external_account",
        "audience": "//pool/provider",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{server.url}/sts",
        "credential_source": {"file": str(tmp_path / "subject")},
    }


@pytest.fixture
def tokens_sent(emulator, server, mount):
    """Mounts, reads a file, unmounts and returns the tokens that the bucket saw."""

    def read(*flags, **options):
        mounted = mount("--log-severity=trace", *flags, anonymous=False, **options)
        assert (mounted.path / "file").read_bytes() == b"data"
        assert mounted.unmount() == 0 and SECRET not in mounted.log()
        return {header(r, "authorization").removeprefix("Bearer ") for r in emulator.requests()}

    return read


def header(request, name):
    return {key.lower(): value for key, value in request["headers"].items()}.get(name)


def exchange(scope=STORAGE_SCOPE, **more):
    return {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "audience": "//pool/provider",
        "scope": scope,
        "subject_token": SUBJECT,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        **more,
    }


def form(request):
    assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
    return dict(parse_qsl(request.body))


@pytest.mark.parametrize(
    "expiry, reuse, kept",
    [(FUTURE, True, True), ("0001-01-01T00:00:00Z", True, True), (PAST, True, False),
     (FUTURE, False, False)],
)
def test_a_token_url(server, tokens_sent, key, expiry, reuse, kept):
    server.replies[f"GET /t?k={SECRET}"] = {"access_token": GRANTED, "expiry": expiry}
    flags = f"--token-url={server.url}/t?k={SECRET}", f"--reuse-token-from-url={reuse}"
    assert tokens_sent(*flags, key("not used")) == {GRANTED}
    assert (len(server.requests) == 1) == kept


@pytest.mark.parametrize(
    "tail, path", [("", "/"), ("#/a/b", "/a/b"), ("?q=1#/a", "/a?q=1"), ("?q=1#/a?r=2", "/a?r=2")]
)
def test_a_token_url_on_a_unix_socket(tokens_sent, tmp_path, tail, path):
    with ScriptedServer(tmp_path / "s") as local:
        local.replies[f"GET {path}"] = {"access_token": GRANTED}
        flag = f"--token-url={local.url}{tail}"
        assert tokens_sent(flag, env={"http_proxy": NO_WAY_OUT}) == {GRANTED}


def test_a_token_url_that_refuses(server, mount_error):
    line = mount_error(f"--token-url={server.url}/{SECRET}", anonymous=False)
    assert "403" in line and "--token-url" in line and SECRET not in line


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("place", ["file", "url"])
def test_an_external_account(server, external, key, tokens_sent, tmp_path, place, as_json):
    text = json.dumps({"id": SUBJECT}) if as_json else SUBJECT
    if place == "url":
        server.replies["GET /id"] = text
        external["credential_source"] = {"url": f"{server.url}/id", "headers": {"Flavor": "x"}}
    else:
        (tmp_path / "subject").write_text(f"{text}\r\n", encoding="utf-8-sig")
    external["credential_source"] |= AS_JSON if as_json else {}
    assert tokens_sent(key(external)) == {TOKENS[0]}
    assert [r.headers["Flavor"] for r in server.requests[:-1]] == ["x"] * (place == "url")
    assert form(server.requests[-1]) == exchange()


def test_a_subject_token_is_read_afresh(emulator, server, external, key, mount, tmp_path):
    mounted = mount(key(external), anonymous=False)
    (tmp_path / "subject").write_text("newer")
    server.replies["POST /sts"] = {"access_token": GRANTED}
    emulator.configure(tokens=[GRANTED])
    assert (mounted.path / "file").read_bytes() == b"data"
    assert form(server.requests[-1]) == exchange(subject_token="newer")


def test_a_workforce_pool_names_its_project_or_its_client(server, external, key, tokens_sent):
    external["workforce_pool_user_project"] = "p"
    tokens_sent(key(external))
    tokens_sent(key(external | {"client_id": "a", "client_secret": "b"}))
    project, client = server.requests
    assert (form(project), form(client)) == (exchange(options='{"userProject":"p"}'), exchange())
    assert client.headers["Authorization"] == f"Basic {base64.b64encode(b'a:b').decode()}"


def test_a_workforce_user_follows_a_new_refresh_token(server, key, tokens_sent):
    first, second = f"{SECRET}-first", f"{SECRET}-second"
    server.replies["POST /sts"] |= {"expires_in": 0, "refresh_token": second}
    fields = {
        "type": "external_account_authorized_user",
        "token_url": f"{server.url}/sts",
        "client_id": "id",
        "client_secret": SECRET,
        "refresh_token": first,
    }
    assert tokens_sent(key(fields)) == {TOKENS[0]}
    basic = "Basic " + base64.b64encode(f"id:{SECRET}".encode()).decode()
    for request, token in zip(server.requests[:2], [first, second], strict=True):
        assert form(request) == {"grant_type": "refresh_token", "refresh_token": token}
        assert request.headers["Authorization"] == basic


def test_an_external_account_that_impersonates(server, external, key, tokens_sent):
    external["service_account_impersonation_url"] = server.url + ACCOUNT
    external["service_account_impersonation"] = {"token_lifetime_seconds": "900"}
    assert tokens_sent(key(external)) == {GRANTED}
    first, second = server.requests
    assert form(first) == exchange(PLATFORM_SCOPE)
    assert second.headers["Authorization"] == f"Bearer {TOKENS[0]}"
    assert json.loads(second.body) == {"scope": [STORAGE_SCOPE], "lifetime": "900s"}


@pytest.mark.parametrize("kind", ["service_account", "authorized_user"])
def test_an_impersonated_account(server, oauth, key, tokens_sent, mount_error, kind):
    oauth.scope = PLATFORM_SCOPE
    flag = key({
        "type": "impersonated_service_account",
        "service_account_impersonation_url": server.url + ACCOUNT,
        "source_credentials": getattr(oauth, kind)(),
        "delegates": ["middle"],
    })
    assert tokens_sent(flag) == {GRANTED}
    (request,) = server.requests
    assert request.headers["Authorization"] == f"Bearer {TOKENS[0]}"
    expected = {"scope": [STORAGE_SCOPE], "lifetime": "3600s", "delegates": ["middle"]}
    assert json.loads(request.body) == expected
    server.replies.clear()
    assert "serviceAccountTokenCreator" in mount_error(flag, anonymous=False)


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"credential_source": {"certificate": {}}}, '"certificate", is not'),
        ({"credential_source": {"environment_id": "aws2", "url": NO_WAY_OUT}}, '"aws2", is not'),
        ({"credential_source": {}}, 'either "file" or "url"'),
        ({"credential_source": {"file": "/dev/null"}}, "no subject token in /dev/null"),
        ({"credential_source": {"file": "/dev/zero"}}, "larger than 1 MiB"),
        ({"credential_source": {"file": "f", "format": {"type": "xml"}}}, '"xml"'),
        ({"credential_source": {"url": NO_WAY_OUT, "headers": {"a\nb": "c"}}}, '"headers"'),
        ({"type": "gdch_service_account"}, '"gdch_service_account", is not supported'),
        ({"type": "impersonated_service_account"}, '"source_credentials": it has no "type"'),
        ({"service_account_impersonation_url": "x"}, '"service_account_impersonation_url"'),
        ({"universe_domain": "a/b"}, '"universe_domain"'),
        ({"quota_project_id": "a\nb"}, '"quota_project_id"'),
    ],
)
def test_what_cannot_be_used_is_named(server, external, key, mount_error, fields, cause):
    assert cause in mount_error(key(external | fields), anonymous=False)
    assert server.requests == []


@pytest.mark.parametrize("winner", ["file", "variable", "flag"])
def test_the_project_that_is_charged(emulator, external, key, tokens_sent, winner):
    flags = ["--billing-project=flag"] * (winner == "flag")
    env = {"GOOGLE_CLOUD_QUOTA_PROJECT": "" if winner == "file" else "variable"}
    emulator.create_bucket("paid", requester_pays=True)
    emulator.put("paid", "file", b"data")
    tokens_sent(key(external | {"quota_project_id": "file"}), *flags, env=env, source="paid")
    assert set(emulator.counters().billed) == {winner}


def test_another_universe_takes_a_self_signed_jwt(oauth, key, tokens_sent, mount_error):
    flag = key(oauth.service_account() | {"universe_domain": "universe.test"})
    (token,) = tokens_sent(flag)
    check_jwt(token, self_signed=True)
    assert oauth.requests == []
    env = {"GOOGLE_CLOUD_UNIVERSE_DOMAIN": "other.test"}
    assert "belongs to the universe universe.test" in mount_error(flag, anonymous=False, env=env)


@pytest.mark.parametrize("variable", ["https_proxy", "HTTPS_PROXY", "http_proxy"])
@pytest.mark.parametrize("source", ["file", "variable"])
def test_the_default_endpoint_follows_the_universe(server, oauth, key, tmp_path, source, variable):
    (tmp_path / "mnt").mkdir()
    env = {**isolated_environment(tmp_path / "home"), "http_proxy": NO_WAY_OUT}
    env[variable] = server.url
    flag = key(oauth.service_account() | {"universe_domain": "universe.localhost"})
    if source == "variable":
        flag, env["GOOGLE_CLOUD_UNIVERSE_DOMAIN"] = "--anonymous-access", "universe.localhost"
    argv = [default_binary(), "--foreground", f"--grpc-endpoint={NO_WAY_OUT}", flag]
    with subprocess.Popen([*argv, "bucket", tmp_path / "mnt"], env=env) as daemon:
        try:
            wait_until(lambda: server.requests, "a request to the proxy")
        finally:
            daemon.kill()
    assert server.requests[0].line == "CONNECT storage.universe.localhost:443"


def test_http_proxy_and_no_proxy(emulator, server, mount, mount_error):
    # libcurl takes this name for loopback, but the rules for proxies do not.
    url = emulator.url.replace("127.0.0.1", "storage.localhost")
    mount(url=url, env={"http_proxy": server.url, "no_proxy": "a.test,storage.localhost"})
    mount(env={"http_proxy": server.url})
    assert server.requests == []
    mount_error(url=url, env={"http_proxy": server.url})
    assert server.requests[0].line.startswith(f"GET {url}/storage/v1/")


@pytest.mark.parametrize("proxy", ["htp://me:{}@127.0.0.1:1", "http://me:{}@127.0.0.1:x"])
def test_a_mistyped_proxy_keeps_its_password(mount_error, proxy):
    env = {"http_proxy": proxy.format(SECRET)}
    line = mount_error("--mount-timeout=200ms", url="http://storage.localhost:1", env=env)
    assert "http_proxy" in line and SECRET not in line


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_storage_emulator_host(emulator, bucket, server, tmp_path, scheme):
    env = {
        "STORAGE_EMULATOR_HOST": emulator.url.replace("http://", scheme),
        "GOOGLE_CLOUD_UNIVERSE_DOMAIN": "universe.localhost",
        "https_proxy": server.url,
    }
    argv = [default_binary(), "--foreground", f"--grpc-endpoint={NO_WAY_OUT}", "--anonymous-access"]
    with Mount.of_command([*argv, bucket.name, tmp_path], tmp_path, env) as mounted:
        assert (mounted.path / "file").read_bytes() == b"data"
