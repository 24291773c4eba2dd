"""External accounts whose subject token comes from AWS or from a program, against local mocks."""

import hashlib
import hmac
import json
import time
from urllib.parse import parse_qsl, unquote

import pytest
from harness.credentials import SECRET, TOKENS
from harness.scripted_server import ScriptedServer

pytestmark = pytest.mark.kinds("flat")

AUDIENCE = "//pool/provider"
JWT, SAML = (f"urn:ietf:params:oauth:token-type:{kind}" for kind in ("jwt", "saml2"))
QUERY = "Action=GetCallerIdentity&Version=2011-06-15"
NO_AWS = {"AWS_EC2_METADATA_DISABLED": "true"}
ALLOWED = NO_AWS | {"GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES": "1"}
GOOD = {"version": 1, "success": True, "token_type": JWT, "id_token": SECRET}


@pytest.fixture
def server():
    with ScriptedServer() as server:
        server.replies["POST /sts"] = {"access_token": TOKENS[0], "expires_in": 3600}
        yield server


@pytest.fixture
def key(server, tmp_path):
    def save(source, **more):
        fields = {"type": "external_account", "audience": AUDIENCE, "subject_token_type": JWT,
                  "token_url": f"{server.url}/sts", "credential_source": source, **more}
        (tmp_path / "key.json").write_text(json.dumps(fields))
        return f"--key-file={tmp_path}/key.json"

    return save


@pytest.fixture
def subject_sent(server, mount):
    def exchange(flag, env):
        mounted = mount("--log-severity=trace", flag, anonymous=False, env=env)
        assert mounted.unmount() == 0 and SECRET not in mounted.log()
        last = [request for request in server.requests if request.line == "POST /sts"][-1]
        return dict(parse_qsl(last.body))["subject_token"]

    return exchange


@pytest.fixture
def aws(server):
    server.replies |= {
        "PUT /session": "session", "GET /zone": "eu-west-1b", "GET /roles": "reader\n",
        "GET /roles/reader": {"AccessKeyId": "ROLE", "SecretAccessKey": SECRET, "Token": "brief"},
    }
    return {"environment_id": "aws1", "region_url": f"{server.url}/zone",
            "url": f"{server.url}/roles", "imdsv2_session_token_url": f"{server.url}/session",
            "regional_cred_verification_url": "https://sts.{region}.example.test?" + QUERY}


def verified_headers(subject, key_id, region):
    """Checks the signature as AWS would."""
    request = json.loads(unquote(subject))
    assert request["url"] == f"https://sts.{region}.example.test?{QUERY}"
    headers = {header["key"]: header["value"] for header in request["headers"]}
    authorization, stamp = headers.pop("Authorization"), headers["x-amz-date"]
    names = ";".join(sorted(headers))
    lines = "".join(f"{name}:{value}\n" for name, value in sorted(headers.items()))
    canonical = [request["method"], "/", QUERY, lines, names, hashlib.sha256().hexdigest()]
    scope = f"{stamp[:8]}/{region}/sts/aws4_request"
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    signature = f"AWS4{SECRET}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{digest}"]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    assert authorization == (f"AWS4-HMAC-SHA256 Credential={key_id}/{scope}, "
                             f"SignedHeaders={names}, Signature={signature.hex()}")
    assert (request["method"], headers["x-goog-cloud-target-resource"]) == ("POST", AUDIENCE)
    return headers


@pytest.mark.parametrize("session", ["session", None])
def test_an_aws_instance_signs_with_its_role(server, aws, key, subject_sent, session):
    if not session:
        del aws["imdsv2_session_token_url"]
    env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": server.url, "AWS_EC2_METADATA_DISABLED": "false"}
    headers = verified_headers(subject_sent(key(aws), env), "ROLE", "eu-west-1")
    assert headers["x-amz-security-token"] == "brief"
    asked = [request for request in server.requests if request.line.startswith("GET")]
    assert [request.headers["X-aws-ec2-metadata-token"] for request in asked] == [session] * 3
    assert len(server.requests) == 4 + bool(session)


def test_aws_variables_spare_the_metadata_server(server, aws, key, subject_sent):
    env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": server.url, "AWS_REGION": "us-east-2",
           "AWS_DEFAULT_REGION": "other", "AWS_ACCESS_KEY_ID": "ID",
           "AWS_SECRET_ACCESS_KEY": SECRET}
    headers = verified_headers(subject_sent(key(aws), env), "ID", "us-east-2")
    assert "x-amz-security-token" not in headers and len(server.requests) == 1


def test_aws_is_asked_only_where_that_is_allowed(server, aws, key, mount_error):
    assert "does not lead to AWS's" in mount_error(key(aws), anonymous=False, env=NO_AWS)
    env = NO_AWS | {"AWS_EC2_METADATA_SERVICE_ENDPOINT": server.url}
    assert "set AWS_REGION" in mount_error(key(aws), anonymous=False, env=env)
    assert server.requests == []


@pytest.fixture
def program(tmp_path):
    """A source that runs a script, which leaves its argument and environment in `ran`."""

    def write(response, then="", **settings):
        path = tmp_path / "program"
        path.write_text(f"#!/bin/sh\n(echo \"ARGUMENT=$1\"; env) > {tmp_path}/ran\n"
                        f"echo '{json.dumps(response)}'\n{then}\n")
        path.chmod(0o755)
        return {"executable": {"command": f"{path} --first", **settings}}

    return write


def test_a_program_runs_only_by_consent(program, key, mount_error, tmp_path):
    error = mount_error(key(program(GOOD)), anonymous=False, env=NO_AWS)
    assert "ALLOW_EXECUTABLES=1" in error and not (tmp_path / "ran").exists()


def test_a_program_is_told_what_is_wanted(server, program, key, subject_sent, tmp_path):
    account = "/v1/projects/-/serviceAccounts/a@example.test:generateAccessToken"
    server.replies[f"POST {account}"] = {"accessToken": TOKENS[0]}
    source = program({"version": 1, "success": True, "token_type": SAML, "saml_response": SECRET})
    flag = key(source, service_account_impersonation_url=server.url + account)
    assert subject_sent(flag, ALLOWED) == SECRET
    seen = (tmp_path / "ran").read_text().replace("GOOGLE_EXTERNAL_ACCOUNT_", "")
    assert {"ARGUMENT=--first", f"AUDIENCE={AUDIENCE}", f"TOKEN_TYPE={JWT}", "INTERACTIVE=0",
            "IMPERSONATED_EMAIL=a@example.test"} <= set(seen.splitlines())
    assert "OUTPUT_FILE" not in seen


@pytest.mark.parametrize("left, expected", [(600, "saved"), (-600, SECRET)])
def test_a_saved_response_serves_until_it_expires(program, key, subject_sent, tmp_path, left,
                                                  expected):
    now, saved = int(time.time()), tmp_path / "saved"
    saved.write_text(json.dumps(GOOD | {"id_token": "saved", "expiration_time": now + left}))
    source = program(GOOD | {"expiration_time": now + 600}, output_file=str(saved))
    assert subject_sent(key(source), ALLOWED) == expected
    assert (tmp_path / "ran").exists() == (left < 0)


@pytest.mark.parametrize(
    "response, settings, cause",
    [
        (GOOD, {"then": "exit 3"}, "code 3"),
        (GOOD, {"then": "yes"}, "more than 1 MiB"),
        (GOOD, {"command": "true"}, "absolute path"),
        (GOOD, {"command": "/nonexistent"}, "cannot run"),
        (GOOD, {"timeout_millis": 1}, '"timeout_millis"'),
        (GOOD, {"output_file": "/nonexistent"}, '"expiration_time"'),
        (GOOD | {"version": 2}, {}, '"version"'),
        (GOOD | {"expiration_time": 1}, {}, "has expired"),
        (GOOD | {"token_type": SAML}, {}, "has no token"),
        ({"version": 1, "success": False, "code": "401", "message": SECRET}, {}, "code 401"),
    ],
)
def test_a_program_that_gives_no_token(server, program, key, mount_error, response, settings,
                                       cause):
    error = mount_error(key(program(response, **settings)), anonymous=False, env=ALLOWED)
    assert cause in error and SECRET not in error and server.requests == []


def test_a_program_that_hangs_is_killed_and_run_again(program, key, subject_sent, tmp_path):
    hang_once = f"mkdir {tmp_path}/once && sleep 100; true"
    source = program(GOOD, hang_once, timeout_millis=5000)
    assert subject_sent(key(source), ALLOWED) == SECRET
