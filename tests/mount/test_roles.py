"""Everyday tools under the roles and scopes that real users have."""

import os
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest
from harness.credentials import TokenServer
from harness.mount import default_binary, isolated_environment
from support import digest, noise
from writing import LARGE, SCRATCH, TIGHT

SCOPES = "https://www.googleapis.com/auth/"
KEPT = "may not update metadata"

READING = {
    "ls": "ls -l | grep -q old && ls dir | grep -q inner",
    "cat": "grep -q before old",
    "tar-c": "tar cf $LOCAL/out.tar dir",
}
CREATING = {
    "echo": "echo x > new && grep -q x new",
    "mkdir": "mkdir -p a/b && ln -s target a/link",
    "cp": "cp $LOCAL/large copy && cmp $LOCAL/large copy",
    "cp-p": "cp -rp $LOCAL/tree . && test $(stat -c %a.%Y tree/file) = 750.1000000000",
    "chmod": "chmod 600 old && touch -d @5 dir/inner && test $(stat -c %a old) = 600",
}
CHANGING = {
    "overwrite": "echo after > other && grep -q after other",
    "append": "echo more >> other && grep -q more other",
    "sed": "sed -i s/before/edited/ old && grep -q edited old",
    "mv": "mv dir moved && test -f moved/inner",
    "rm": "rm spare",
    "git": "git init -q repo && cd repo && echo x > f && git add f && "
           "git -c user.name=n -c user.email=e commit -qm one",
}
TOOLS = READING | CREATING | CHANGING
USER = {"identity": "objectUser"}
TEAM = USER | {"granted_prefix": "team/"}
# The emulator's settings, the mount's flags, and the tools that must work in team/.
IDENTITIES = {
    "viewer": ({"identity": "viewer"}, [], READING),
    "creator": ({"identity": "creator"}, [], READING | CREATING),
    "objectUser": (USER, [], TOOLS),
    "admin": ({"identity": "admin"}, [], TOOLS),
    "read_only": (USER | {"scope": "read_only"}, [], READING),
    "read_write": (USER | {"scope": "read_write"}, [], TOOLS),
    "only-dir": (TEAM, ["--only-dir=team"], TOOLS),
    "prefix": (TEAM | {"elsewhere": "viewer"}, [], TOOLS),
}
PREFIXED = ["only-dir", "prefix"]


@pytest.fixture
def machine(emulator):
    """machine(identity) takes it on, and gives the environment of a VM that has its scope."""
    with ExitStack() as servers:

        def become(identity):
            settings = IDENTITIES[identity][0]
            emulator.configure(**settings)
            server = servers.enter_context(TokenServer())
            if "scope" in settings:
                server.machine_scopes = [f"{SCOPES}logging.write",
                                         f"{SCOPES}devstorage.{settings['scope']}"]
            return {"GCE_METADATA_HOST": server.host}

        yield become


@pytest.fixture
def mount_as(bucket, machine, mount):
    """Gives the mount, and team/ in it."""
    bucket.put_many({f"team/{name}": b"before" for name in ("old", "other", "spare", "dir/inner")})

    def start(identity, *flags):
        mounted = mount(TIGHT, *IDENTITIES[identity][1], *flags, anonymous=False,
                        env=machine(identity))
        return mounted, mounted.path / ("" if identity == "only-dir" else "team")

    return start


def shell(script, cwd, **variables):
    return subprocess.run(["sh", "-c", script], cwd=cwd, capture_output=True, text=True,
                          timeout=120, env={"PATH": os.environ["PATH"], **variables})


def leftovers(bucket):
    return [name for name in bucket.names() if SCRATCH in name]


@pytest.mark.parametrize("identity", IDENTITIES)
def test_everyday_tools(bucket, mount_as, tmp_path, identity):
    local = tmp_path / "local"
    (local / "tree").mkdir(parents=True)
    (local / "large").write_bytes(noise(LARGE))
    (local / "tree/file").write_bytes(b"data")
    (local / "tree/file").chmod(0o750)
    os.utime(local / "tree/file", (10**9, 10**9))
    mounted, team = mount_as(identity)
    # git makes a hundred requests, and meets nothing new under most identities.
    tools = {name: script for name, script in TOOLS.items()
             if name != "git" or identity in ("read_write", "creator") or "SOAK" in os.environ}
    outcomes = {name: shell(script, team, LOCAL=str(local)) for name, script in tools.items()}
    worked = {name for name, outcome in outcomes.items() if outcome.returncode == 0}
    expected = IDENTITIES[identity][2].keys() & tools
    assert worked == expected, {name: outcome.stderr for name, outcome in outcomes.items()}
    assert mounted.unmount() == 0
    assert leftovers(bucket) == []
    if "echo" in worked:
        assert bucket.get("team/new") == b"x\n"
        assert digest(bucket.get("team/copy")) == digest(noise(LARGE))
    assert bucket.get("team/other") == (b"after\nmore\n" if "append" in worked else b"before")


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("identity, name", [
    ("viewer", "team/new"), ("viewer", "team/old"), ("read_only", "team/new"),
    ("read_only", "team/old"), ("creator", "team/old"), ("prefix", "new"), ("prefix", "outside"),
])
def test_a_denied_write_fails_at_open(bucket, mount_as, identity, name):
    bucket.put("outside", b"before")
    before = {name: bucket.stat(name) for name in bucket.names()}
    mounted, _ = mount_as(identity)
    with pytest.raises(PermissionError):
        os.open(mounted.path / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    assert "HTTP 403" in mounted.log()
    assert mounted.unmount() == 0
    assert {name: bucket.stat(name) for name in bucket.names()} == before


@pytest.mark.kinds("flat")
def test_a_role_that_is_taken_away_and_given_back_is_noticed(emulator, bucket, mount_as):
    _, team = mount_as("objectUser")
    emulator.configure(identity="viewer")
    with pytest.raises(PermissionError):
        (team / "first").write_bytes(b"fails at close")
    with pytest.raises(PermissionError):
        open(team / "second", "wb")
    emulator.configure(identity="objectUser")
    (team / "third").write_bytes(b"x")
    assert bucket.get("team/third") == b"x"


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("identity, trials", [
    ("objectUser", []), ("creator", ["delete"]), ("prefix", ["delete", "resumable_start"]),
])
def test_permitted_creations_cost_no_request_each(emulator, mount_as, identity, trials):
    _, team = mount_as(identity)
    for number in range(20):
        (team / f"f{number}").write_bytes(b"x")
    changes = [each["op"] for each in emulator.requests()
               if each["method"] != "GET" and each["name"].startswith("team/f")]
    assert Counter(changes) == Counter(trials, upload=20)


@pytest.mark.parametrize("identity", PREFIXED)
def test_under_a_prefix_large_open_files_outlive_their_names(emulator, bucket, mount_as, identity):
    data = noise(LARGE)
    mounted, team = mount_as(identity)
    bucket.put("team/removed", data)
    with open(team / "removed", "rb") as removed:
        (team / "removed").unlink()
        (team / "replaced").write_bytes(data)
        with open(team / "replaced", "rb") as replaced:
            (team / "old").rename(team / "replaced")
            assert sorted(os.listdir(team)) == ["dir", "other", "replaced", "spare"]
            assert digest(removed.read()) == digest(replaced.read()) == digest(data)
    assert bucket.kind == "rapid" or emulator.counters().requests["compose"] > 0
    assert mounted.unmount() == 0
    assert leftovers(bucket) == []


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("after_a_small_file", [False, True])
@pytest.mark.parametrize("settings, in_parts, stays", [
    ({}, True, False),
    ({"storage_class": "COLDLINE"}, False, False),
    ({"retention": 600}, False, True),
    ({"default_event_based_hold": True}, False, True),
])
def test_objects_show_whether_parts_are_safe(emulator, mount, settings, in_parts, stays,
                                             after_a_small_file):
    emulator.create_bucket("b", **settings)
    emulator.configure(identity="objectUser")
    mounted = mount(TIGHT, source="b")
    if after_a_small_file:
        (mounted.path / "small").write_bytes(b"x")
    (mounted.path / "f").write_bytes(noise(LARGE))
    assert mounted.unmount() == 0
    assert ("componentCount" in emulator.stat("b", "f")) == in_parts
    left = [emulator.get("b", name) for name in emulator.names("b") if SCRATCH in name]
    assert left == [b""] * (stays and not after_a_small_file)
    assert "ERROR" not in mounted.log()


def test_attributes_that_cannot_be_stored_are_kept(bucket, mount_as):
    mounted, team = mount_as("read_write", "--stat-cache-max-size-mb=0")
    for name in "old", "dir/inner":
        (team / name).chmod(0o600)
        os.utime(team / name, (5, 5))
    (team / "dir").rename(team / "moved")
    (team / "old").rename(team / "moved/old")
    assert sorted(os.listdir(team / "moved")) == ["inner", "old"]
    for name in "moved/old", "moved/inner":
        attributes = (team / name).stat()
        assert (attributes.st_mode & 0o777, attributes.st_mtime) == (0o600, 5)
    assert mounted.log().count(KEPT) == 1 and "ERROR" not in mounted.log()
    with pytest.raises(PermissionError):
        os.setxattr(team / "other", "user.key", b"value")
    (team / "moved/old").write_bytes(b"after")
    assert bucket.stat("team/moved/old")["metadata"]["goog-reserved-posix-mode"] == "600"


@pytest.mark.kinds("flat")
def test_only_so_many_attributes_are_kept(bucket, mount_as):
    names = [f"many/{number:04}" for number in range(2050)]
    bucket.put_many({f"team/{name}": b"" for name in names})
    mounted, team = mount_as("read_write", "--stat-cache-max-size-mb=1")
    for name in names:
        (team / name).chmod(0o600)
    assert mounted.log().count("oldest are being forgotten") == 1
    assert (team / names[2]).stat().st_mode & 0o777 == 0o600


@pytest.mark.kinds("flat")
@pytest.mark.parametrize("identity, scopes, writing", [
    ("admin", "whatever the roles do", "in parallel parts\n"),
    ("objectUser", "auth/cloud-platform", "in parallel parts, unless"),
    ("creator", "whatever the roles do", "could not delete parts"),
    ("read_only", "only reading", "no file can be written"),
    ("read_write", "devstorage.read_write", "in parallel parts"),
    ("only-dir", "whatever the roles do", "in parallel parts"),
])
def test_check_reports_scopes_and_the_write_path(emulator, bucket, machine, tmp_path, identity,
                                                 scopes, writing):
    command = [default_binary(), "--check", f"--custom-endpoint={emulator.url}"]
    done = subprocess.run([*command, *IDENTITIES[identity][1], bucket.name], text=True, timeout=30,
                          env=isolated_environment(tmp_path / "home") | machine(identity),
                          capture_output=True, check=True)
    lines = {line.split()[1]: line for line in done.stdout.splitlines(keepends=True)}
    assert scopes in lines["scopes"] and writing in lines["writing"]
    assert bucket.names() == []
