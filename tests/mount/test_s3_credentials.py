"""Where keys for S3 come from, and what is said when something about the server is wrong."""

import subprocess

import pytest

from harness.mount import CLOSED_PORT, default_binary, isolated_environment
from harness.scripted_server import ScriptedServer

pytestmark = pytest.mark.kinds("s3")
KEY, SECRET, TOKEN = "AKIDEXAMPLE", "very/secret+1", "session-token"
VARIABLES = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
TEMPORARY = {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Token": TOKEN,
             "Expiration": "2999-01-01T00:00:00Z"}
PROFILE = f"aws_access_key_id={KEY}\naws_secret_access_key = {SECRET}\naws_session_token={TOKEN}\n"


@pytest.fixture(autouse=True)
def signatures_are_checked(emulator, bucket):
    emulator.configure(s3_keys={KEY: [SECRET, TOKEN]})


@pytest.fixture
def works(bucket, mount):
    def check(env, *flags, **options):
        mounted = mount(*flags, "--log-severity=trace", anonymous=False, env=env, **options)
        (mounted.path / "a b+\u00e9").write_text("x")
        assert [path.read_text() for path in mounted.path.iterdir()] == ["x"]
        assert SECRET not in mounted.log() and TOKEN not in mounted.log()
        return mounted

    return check


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


def test_variables(works):
    works(VARIABLES)


@pytest.mark.parametrize("text", [
    f"[default]\n{PROFILE}",
    f"\ufeff; mine\n\n[other]\na = b\n[default]  # yes\n{PROFILE}".replace("\n", "\r\n"),
    f'[default]\nAWS_ACCESS_KEY_ID = "{KEY}"\n' + PROFILE.partition("\n")[2]])
def test_the_default_profile_as_people_save_it(works, tmp_path, text):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(text)
    works({"HOME": str(tmp_path)})


def test_a_named_profile_with_its_region(emulator, works, tmp_path):
    emulator.configure(s3_region="moon-1")
    (tmp_path / "config").write_text("[profile work]\nregion = moon-1\ns3 =\n  nested = 1\n")
    (tmp_path / "keys").write_text(f"[default]\naws_access_key_id = no\n[work]\n{PROFILE}")
    mounted = works({"AWS_CONFIG_FILE": f"{tmp_path}/config", "AWS_ACCESS_KEY_ID": "no"},
                    "--s3-profile=work", f"--key-file={tmp_path}/keys")
    assert "is in the region" not in mounted.log()


def test_keys_that_are_revoked_are_read_again_at_a_lookup(emulator, bucket, works, tmp_path):
    (tmp_path / "keys").write_text(f"[default]\n{PROFILE}")
    root = works({}, f"--key-file={tmp_path}/keys").path
    bucket.put("later", b"")
    (tmp_path / "keys").write_text(f"[default]\n{PROFILE}".replace(KEY, "SECOND"))
    emulator.configure(s3_keys={"SECOND": [SECRET, TOKEN]})
    emulator.add_fault("delay", op="list", ms=500)
    assert (root / "later").is_file()


@pytest.mark.parametrize("config", [
    "sso_session = work", "aws_access_key_id = OTHER\naws_session_token = stale",
    "role_arn = arn:role\nweb_identity_token_file = /absent", "region: us-east-1"])
def test_a_key_file_alone_says_who_we_are(emulator, works, tmp_path, config):
    emulator.configure(s3_keys={KEY: SECRET})
    (tmp_path / "config").write_text(f"[default]\n{config}\n")
    (tmp_path / "keys").write_text("[default]\n" + PROFILE.partition("aws_session_token")[0])
    env = {"AWS_CONFIG_FILE": f"{tmp_path}/config", "AWS_ENDPOINT_URL_STS": f"http://{CLOSED_PORT}"}
    works(env, f"--key-file={tmp_path}/keys")


def test_a_profile_names_its_endpoint(emulator, tmp_path):
    (tmp_path / "keys").write_text(f"[store]\n{PROFILE}endpoint_url = {emulator.url}\n")
    # Without that, the request would be for Amazon, and must not leave this machine.
    env = isolated_environment(tmp_path) | {"https_proxy": f"http://{CLOSED_PORT}"}
    subprocess.run([default_binary(), "--check", f"--key-file={tmp_path}/keys",
                    "--s3-profile=store", "s3://test-bucket"], env=env, check=True, timeout=60)


def test_web_identity(works, server, tmp_path):
    (tmp_path / "token").write_text("a.b+c\n")
    server.replies["POST /"] = (
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
        f"<AccessKeyId>{KEY}</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>"
        f"<SessionToken>{TOKEN}</SessionToken></Credentials>"
        "</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>")
    works({"AWS_ROLE_ARN": "arn:role", "AWS_WEB_IDENTITY_TOKEN_FILE": f"{tmp_path}/token",
           "AWS_ENDPOINT_URL_STS": server.url})
    assert server.requests[0].body.endswith("&WebIdentityToken=a.b%2Bc")


def test_a_container_s_agent(works, server):
    server.replies["GET /keys"] = TEMPORARY
    works({"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{server.url}/keys",
           "AWS_CONTAINER_AUTHORIZATION_TOKEN": "proof"})
    assert [request.headers["Authorization"] for request in server.requests] == ["proof"]


def test_an_instance_s_role_unless_that_is_disabled(works, mount_error, server):
    roles = "GET /latest/meta-data/iam/security-credentials/"
    server.replies |= {"PUT /latest/api/token": "session", roles: "r", roles + "r": TEMPORARY}
    env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": server.url}
    assert "no credentials for S3" in mount_error(anonymous=False, env=env)
    assert server.requests == []
    works(env | {"AWS_EC2_METADATA_DISABLED": "false"})
    assert server.requests[-1].headers["X-aws-ec2-metadata-token"] == "session"


@pytest.mark.parametrize("settings, notice", [
    ({"clock_skew": -3600}, "clock is 3600 s"), ({"s3_region": "moon-1"}, "--s3-region=moon-1")])
def test_a_wrong_clock_or_region_is_corrected_with_one_line(emulator, works, settings, notice):
    emulator.configure(**settings)
    log = works(VARIABLES).log().replace("3601", "3600")
    assert log.count(notice) == 1


def test_virtual_hosts(emulator, works, mount_error):
    emulator.configure(s3_addressing="virtual")
    assert "--s3-addressing=virtual" in mount_error(anonymous=False, env=VARIABLES)
    # libcurl itself takes every name under localhost for the loopback address.
    url = emulator.url.replace("127.0.0.1", "localhost")
    works(VARIABLES, "--s3-addressing=virtual", url=url, source="s3://test-bucket")
    emulator.configure(s3_addressing="path")
    assert "--s3-addressing=path" in mount_error(
        "--s3-addressing=virtual", anonymous=False, env=VARIABLES, url=url,
        source="s3://test-bucket")


@pytest.mark.parametrize("change, source, words", [
    ({"AWS_ACCESS_KEY_ID": "OTHER"}, "test-bucket", "check AWS_ACCESS_KEY_ID"),
    ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "test-bucket", "check AWS_SECRET_ACCESS_KEY"),
    ({"AWS_SECRET_ACCESS_KEY": ""}, "test-bucket", "missing or malformed"),
    ({"AWS_PROFILE": "absent"}, "test-bucket", "no profile [absent]"),
    ({}, "absent", "does not exist")])
def test_a_mistake_gets_one_line_with_its_cure(mount_error, change, source, words):
    line = mount_error(anonymous=False, env=VARIABLES | change, source=f"s3://{source}")
    assert words in line and SECRET not in line and TOKEN not in line
