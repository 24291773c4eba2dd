"""What the released version served and stored, as listed in tests/released, still holds."""

import errno
import os
import re
import stat
from collections import defaultdict

import pytest
from harness.mount import ROOT
from support import fails_with
from watching import Watched
from writing import metadata

pytestmark = pytest.mark.kinds("flat")

# Without root, a mount shows every file as its user's and stores no owner.
ROOTS_ATTRIBUTES = ("uid", "gid", "device")


def rows_of(name):
    lines = (ROOT / "tests/released" / name).read_text().splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def metadata_rows():
    rows = rows_of("metadata-keys.txt")
    return [row for row in rows if os.geteuid() == 0 or row[2] not in ROOTS_ATTRIBUTES]


def attribute_of(path, attribute):
    if attribute.startswith("target"):
        return os.readlink(path)
    if attribute.startswith("user."):
        return os.getxattr(path, attribute).decode()
    found = path.stat()
    return str({"mtime": found.st_mtime_ns, "atime": found.st_atime_ns, "uid": found.st_uid,
                "gid": found.st_gid, "device": found.st_rdev,
                "mode": stat.filemode(found.st_mode)}[attribute])


def make_with(path, attribute, value):
    if attribute.startswith("target"):
        path.symlink_to(value)
    elif attribute == "device":
        os.mknod(path, stat.S_IFCHR, int(value))
    elif attribute == "mode":
        mode = next(kind | bits for kind in (stat.S_IFREG, stat.S_IFIFO) for bits in range(0o10000)
                    if stat.filemode(kind | bits) == value)
        os.mknod(path, stat.S_IFMT(mode))
        path.chmod(stat.S_IMODE(mode))
    else:
        path.touch()
        if attribute.startswith("user."):
            os.setxattr(path, attribute, value.encode())
        elif attribute in ("uid", "gid"):
            os.chown(path, **{"uid": -1, "gid": -1, attribute: int(value)})
        else:
            os.utime(path, ns=(int(value), 0) if attribute == "atime" else (0, int(value)))


def test_each_metadata_key_gives_its_attribute(bucket, mount):
    root = mount().path
    for number, (key, value, attribute, shown) in enumerate(metadata_rows()):
        content = shown.encode() if attribute == "target-in-content" else b""
        kind = {"gcsfuse-c-mode": f"{stat.S_IFCHR:o}"} if attribute == "device" else {}
        bucket.put(str(number), content, metadata={key: value, **kind})
        assert attribute_of(root / str(number), attribute) == shown, key


def test_each_attribute_is_stored_under_its_key(bucket, mount):
    root = mount().path
    for number, (key, value, attribute, shown) in enumerate(metadata_rows()):
        make_with(root / str(number), attribute, shown)
        assert metadata(bucket, str(number)).get(key) == value, key


def test_an_upload_carries_a_write_id_which_is_no_xattr(bucket, mount):
    path = mount().path / "f"
    path.write_bytes(b"data")
    assert metadata(bucket, "f")["gcsfuse-c-write-id"]
    assert os.listxattr(path) == []


@pytest.mark.kinds("rapid")
def test_the_size_at_close_is_stored_and_believed(bucket, mount):
    bucket.append("theirs", b"12345")
    bucket.patch("theirs", metadata={"gcsfuse-c-size": "7"})
    mounted = mount()
    assert [entry.stat().st_size for entry in os.scandir(mounted.path)] == [7]
    (mounted.path / "ours").write_bytes(b"123")
    assert mounted.unmount() == 0
    assert metadata(bucket, "ours")["gcsfuse-c-size"] == "3"


def test_mount_options_show_in_the_mount_table(mount):
    shown = {row[0]: row[2] for row in rows_of("mount-options.txt") if len(row) == 3}
    source, _, kind, options, *_ = mount("-o", ",".join(shown)).table_entry()
    assert {source, kind, *options.split(",")} >= set(shown.values())


def labels_by_metric(page):
    """For each metric, the values that each of its labels takes."""
    found = defaultdict(lambda: defaultdict(set))
    for line in page.splitlines():
        if line.startswith("# TYPE"):
            name = line.split()[2]
        elif not line.startswith("#"):
            labels = found[name]
            for label, value in re.findall(r'(\w+)="(.*?)"', line):
                labels[label].add(value)
    return found


def test_metrics_keep_their_names_types_and_labels(bucket, mount, tmp_path):
    bucket.put("f", b"data")
    watched = Watched(mount, f"--cache-dir={tmp_path}")
    assert (watched.path / "f").read_bytes() == b"data"
    with fails_with(errno.ENOENT):
        (watched.path / "absent").stat()
    page = watched.page()
    served = labels_by_metric(page)
    for name, kind, *labels in rows_of("metrics.txt"):
        assert f"# TYPE {name} {kind}\n" in page and name in served
        assert set(served[name]) == {label.partition("=")[0] for label in labels}, name
        for label, values in (label.split("=") for label in labels if "=" in label):
            assert served[name][label] >= set(values.split(",")), name
