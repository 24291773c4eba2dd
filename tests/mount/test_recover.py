"""What a draft that cannot be committed leaves behind, and `gcsfuse recover`."""

import errno
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.disk import AS_ROOT, Disk
from harness.mount import Mount, default_binary, isolated_environment
from harness.process import wait_until
from journaling import sync
from saving import DAY, collect, scratch_names, stopped_while_writing
from support import KIB, MIB, digest, fails_with, noise
from writing import LARGE, TIGHT, contents, created, metadata

pytestmark = pytest.mark.kinds("flat")
STAGED = "--enable-streaming-writes=false"


@pytest.fixture
def temp(tmp_path):
    (tmp_path / "temp").mkdir()
    return tmp_path / "temp"


@pytest.fixture
def home(tmp_path):
    return {"HOME": str(tmp_path / "home")}


@pytest.fixture
def recover(emulator, tmp_path, temp):
    """Runs the command. Returns its output, or with `fails` its one line of error."""

    def run(*words, fails=False):
        # The endpoint must come from the description, and the default leads nowhere.
        environment = isolated_environment(tmp_path / "home") | {
            "TMPDIR": str(temp), "STORAGE_EMULATOR_HOST": "127.0.0.1:1"}
        done = subprocess.run(
            [default_binary(), "recover", *words, "--anonymous-access",
             f"--grpc-endpoint={emulator.grpc_url}"],
            env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=50)
        reports = "".join(path.read_text() for path in tmp_path.glob("sanitizer.*"))
        assert done.returncode == fails, done.stderr + reports
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def listed(recover):
    return lambda *flags: json.loads(recover("list", "--json", *flags))


@pytest.fixture
def save(emulator, mount, temp, home):
    """Leaves `data` as the saved draft of "f", and returns the daemon's log."""

    def run(data, *flags, **refusal):
        mounted = mount(TIGHT, f"--temp-dir={temp}", *flags, env=home)
        with stopped_while_writing(emulator, mounted, "f", **refusal) as fd:
            os.fchmod(fd, 0o640)
            os.write(fd, data)
        return mounted.log()

    return run


def command_in(log):
    return shlex.split(re.search(r'run: gcsfuse recover ([^"\n]*)', log)[1])


def rebuilt(recover, tmp_path, *words):
    recover("rebuild", *words, "out")
    data = (tmp_path / "out").read_bytes()
    (tmp_path / "out").unlink()
    return data


@pytest.mark.kinds("flat", "rapid")
def test_a_large_write_comes_back_from_its_parts(bucket, save, recover, listed, tmp_path, temp):
    data = noise(LARGE)
    log = save(data, "--only-dir=team")
    assert "not a whole copy" in log and "Its content is saved" not in log
    (entry,) = listed()
    assert (entry["uri"], entry["state"]) == (f"gs://{bucket.name}/team/f", "whole")
    assert entry["bucket_bytes"] > 0 and entry["local_bytes"] + entry["bucket_bytes"] == LARGE
    assert entry["id"] in recover() and entry["reason"] in recover()

    recover(*command_in(log))
    assert digest((tmp_path / "FILE").read_bytes()) == digest(data)
    assert "File exists" in recover(*command_in(log), fails=True)
    recover("upload", entry["id"])
    assert bucket.names() == ["team/f"]
    assert digest(bucket.get("team/f")) == digest(data)
    assert metadata(bucket, "team/f")["goog-reserved-posix-mode"] == "640"
    assert list(temp.iterdir()) == []


def test_parts_last_thirty_days_and_their_loss_is_reported(
    emulator, bucket, mount, save, recover, listed, tmp_path
):
    data = noise(LARGE)
    save(data, name=r"^f$|_[0-9a-f]{15}$")
    (entry,) = listed()
    emulator.age(bucket.name, 29 * DAY)
    collect(emulator, mount)
    assert digest(rebuilt(recover, tmp_path, entry["id"])) == digest(data)
    emulator.age(bucket.name, 2 * DAY)
    collect(emulator, mount)
    assert bucket.names() == []
    for action in (["upload", entry["id"]], ["rebuild", entry["id"], "out"]):
        assert f"{entry['bucket_bytes']} of the {LARGE} bytes" in recover(*action, fails=True)
    gone = entry["bucket_bytes"]
    assert digest(rebuilt(recover, tmp_path, "--allow-gaps", entry["id"])) == digest(
        bytes(gone) + data[gone:])


def test_discarding_deletes_the_parts_and_nothing_else(
    emulator, bucket, mount, recover, listed, temp
):
    base = noise(3 * MIB, seed=1)
    bucket.put("f", base)
    mounted = mount(TIGHT, f"--temp-dir={temp}")
    with stopped_while_writing(emulator, mounted, "f", os.O_APPEND, name=r"^f$|_\w{15}$") as fd:
        os.write(fd, noise(LARGE))
    (entry,) = listed()
    assert entry["bucket_bytes"] > len(base) and len(scratch_names(bucket)) > 1
    assert json.loads(recover("discard", entry["id"], "--json"))["discarded"] == entry["path"]
    assert bucket.names() == ["f"] and bucket.get("f") == base
    assert list(temp.iterdir()) == [] and "nothing saved" in recover()


def test_an_upload_replaces_only_what_it_should(bucket, save, recover, listed, temp, tmp_path):
    bucket.put("f", b"old", contentType="text/x-odd")
    log = save(b"ours")
    assert "Its content is saved in" in log
    shutil.copytree(temp, tmp_path / "backup")

    def upload(*words, **options):
        shutil.copytree(tmp_path / "backup", temp, dirs_exist_ok=True)
        return recover(*command_in(log), *words, **options)

    upload()
    assert contents(bucket) == {"f": b"ours"} and bucket.stat("f")["contentType"] == "text/x-odd"
    bucket.put_many({"f": b"theirs", "g": b"other"})
    assert "--replace" in upload(fails=True)
    assert "--replace" in upload(f"gs://{bucket.name}/g", fails=True)
    assert "is not an object" in upload("g", fails=True)
    assert len(listed()) == 1
    upload(f"gs://{bucket.name}/a b#?")
    assert contents(bucket) == {"a b#?": b"ours", "f": b"theirs", "g": b"other"}
    bucket.delete("f")
    assert "has been deleted" in upload(fails=True)
    bucket.put("f", b"theirs")
    upload("--replace")
    assert bucket.get("f") == b"ours" and listed() == []


def test_an_edit_of_an_object_that_has_gone_says_what_is_missing(
    emulator, bucket, mount, recover, listed, temp, tmp_path
):
    bucket.put("f", b"0123456789")
    mounted = mount(f"--temp-dir={temp}")
    with stopped_while_writing(emulator, mounted, "f", 0, op="upload") as fd:
        os.pwrite(fd, b"ab", 4)
        os.pwrite(fd, b"c", 12)
        bucket.put("f", b"theirs")
    assert "8 are missing" in mounted.log()
    (entry,) = listed()
    assert (entry["state"], entry["missing_bytes"]) == ("gaps", 8)
    assert "--allow-gaps" in recover("upload", "--replace", entry["id"], fails=True)
    recover(*command_in(mounted.log()))
    assert (tmp_path / "FILE").read_bytes() == bytes(4) + b"ab" + bytes(6) + b"c"


@pytest.mark.parametrize("elsewhere", [True, False], ids=["room-elsewhere", "no-room"])
def test_a_full_temp_directory_keeps_what_was_spilled(
    emulator, mount, recover, listed, tmp_path, home, elsewhere
):
    data = noise(LARGE)
    with Disk(12 * MIB) as disk:
        flag = f"--temp-dir={disk.path}"
        mounted = mount(TIGHT, STAGED, flag, env=home if elsewhere else {"HOME": "/dev/null"})
        with stopped_while_writing(emulator, mounted, "f") as fd:
            os.write(fd, data)
            disk.fill()
        (entry,) = listed(flag)
        assert Path(entry["path"]).is_relative_to(home["HOME"] if elsewhere else disk.path)
        assert (entry["missing_bytes"] == 0) == elsewhere and entry["local_bytes"] > 3 * MIB
        got = rebuilt(recover, tmp_path, flag, "--allow-gaps", entry["id"])
        steps = [slice(at, at + 4 * KIB) for at in range(0, LARGE, 4 * KIB)]
        assert sum(len(got[s]) for s in steps if got[s] == data[s]) == entry["local_bytes"]
        recover("discard", flag, entry["id"])
        assert list(disk.path.iterdir()) == []


def test_saved_drafts_stay_within_their_limit(save, listed, temp):
    assert "--recovery-limit" not in save(noise(600 * KIB), "--recovery-limit=1")
    assert "have reached --recovery-limit, 1 MiB" in save(noise(600 * KIB), "--recovery-limit=1")
    assert sorted(entry["state"] for entry in listed()) == ["gaps", "whole"]
    assert sum(path.stat().st_blocks * 512 for path in temp.iterdir()) <= MIB


def test_what_the_journal_kept_is_described(emulator, bucket, mount, recover, listed, tmp_path):
    flag = f"--write-back={tmp_path}/journal"
    mounted = mount(flag)
    emulator.add_fault("delay", op="upload", ms=700)
    (mounted.path / "f").write_bytes(b"ours")
    bucket.put("f", b"theirs")
    wait_until(lambda: "gcsfuse recover" in mounted.log(), "the conflict")
    with pytest.raises(OSError):
        sync(mounted.path)
    assert mounted.unmount() == 1
    assert [entry["uri"] for entry in listed(flag)] == [f"gs://{bucket.name}/f"]
    assert "--replace" in recover(*command_in(mounted.log()), fails=True)
    recover(*command_in(mounted.log()), "--replace")
    assert contents(bucket) == {"f": b"ours"} and listed(flag) == []


def put_private(path, data):
    path.write_bytes(data)
    path.chmod(0o600)


@pytest.mark.parametrize("name", ["gcsfuse-unsaved-Ab12Cd-f.txt", f"kept-{'5d' * 16}-f.txt"])
def test_a_file_of_the_released_version_needs_a_name(emulator, bucket, recover, listed, temp, name):
    put_private(temp / name, b"bytes")
    (entry,) = listed()
    assert (entry["state"], entry["size"]) == ("undescribed", 5)
    assert "say where it belongs" in recover("upload", entry["id"], fails=True)
    recover("upload", entry["id"], f"gs://{bucket.name}/d/f", f"--custom-endpoint={emulator.url}")
    assert contents(bucket) == {"d/f": b"bytes"} and list(temp.iterdir()) == []


def description(*ranges, **changes):
    header = {"gcsfuse-c-saved": 1, "bucket": "b", "prefix": "", "name": "f", "reason": "why",
              "time": "2026-01-01T00:00:00Z", "size": 5, "replaces": 0, "replaces_size": 0}
    lines = [header | changes, *({"start": 0, "end": 5, "in": "file"} | each for each in ranges)]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def test_a_bad_description_is_refused(recover, listed, temp):
    texts = {
        "sound": description({}, name="\x1b[2J"),
        "newer": description({}, **{"gcsfuse-c-saved": 2}),
        "empty": b"",
        "short": description({"end": 4}),
        "long": description({"end": 6}),
        "skips": description({"start": 1}),
        "odd": description({"in": "orbit"}),
        "nameless": description({"in": "object"}),
        "nospill": description({"in": "spill"}),
        "notpart": description({"in": "part", "name": "precious", "version": 1}),
    }
    for name, text in texts.items():
        put_private(temp / f"gcsfuse-unsaved-{name}-f", b"bytes")
        put_private(temp / f"about-gcsfuse-unsaved-{name}-f", text)
    assert {entry["id"]: entry["state"] for entry in listed()} == dict.fromkeys(
        texts, "unreadable") | {"sound": "whole"}
    assert "\x1b" not in recover()
    assert "newer gcsfuse" in recover("discard", "newer", fails=True)


def test_files_that_others_could_have_written_are_not_trusted(recover, listed, temp, tmp_path):
    mine, theirs, open_to_all, link, pipe = (temp / f"gcsfuse-unsaved-{n * 6}-f" for n in "12345")
    about = temp / f"about-{mine.name}"
    for path in (mine, theirs, open_to_all, tmp_path / "precious"):
        put_private(path, b"bytes")
    put_private(about, description({}))
    open_to_all.chmod(0o666)
    link.symlink_to(tmp_path / "precious")
    os.mkfifo(pipe)
    subprocess.run([*AS_ROOT, "chown", str(os.getuid() + 1), theirs, about], check=True)
    assert [(entry["id"], entry["state"]) for entry in listed()] == [("111111", "undescribed")]
    for path in (theirs, open_to_all, link, pipe):
        assert "only this user may change" in recover("rebuild", path, "out", fails=True)
    assert "is not a saved draft" in recover("discard", tmp_path / "precious", fails=True)


def test_mistakes_get_a_clear_error(recover):
    assert "rebuild ID FILE" in recover("--help")
    assert "usage: gcsfuse recover rebuild ID FILE" in recover("rebuild", "x", fails=True)
    assert "list, rebuild, upload and discard" in recover("mend", "x", fails=True)
    assert "no saved draft has the id 'x'" in recover("discard", "x", fails=True)


@pytest.mark.parametrize("directory", ["mnt", "list"])
def test_a_bucket_called_recover_still_mounts(emulator, tmp_path, directory):
    emulator.create_bucket("recover")
    emulator.put("recover", "f", b"data")
    (tmp_path / directory).mkdir()
    argv = ["env", f"--chdir={tmp_path}", default_binary(), "recover", directory, "--foreground",
            "--anonymous-access", f"--custom-endpoint={emulator.url}"]
    with Mount.of_command(argv, tmp_path / directory) as mounted:
        assert (mounted.path / "f").read_bytes() == b"data"


def test_a_copy_that_was_cut_short_by_a_full_disk_does_not_pass_for_whole(
    bucket, mount, recover, listed, home, tmp_path
):
    bucket.put("f", b"old")
    data, written = noise(32 * MIB), 0
    with Disk(MIB) as disk:
        mounted = mount(TIGHT, STAGED, f"--temp-dir={disk.path}", env=home)
        with fails_with(errno.ENOSPC), created(mounted.path / "f") as fd:
            while written < len(data):
                written += os.write(fd, data[written:written + MIB])
        mounted.unmount()
        (entry,) = listed()
        assert (entry["state"], entry["local_bytes"]) == ("gaps", written)
        assert "--allow-gaps" in recover("upload", entry["id"], fails=True)
        got = rebuilt(recover, tmp_path, "--allow-gaps", entry["id"])
    assert digest(got[:written]) == digest(data[:written]) and bucket.get("f") == b"old"
