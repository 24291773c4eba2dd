"""With `-o ro`, every change is refused."""

import errno
import os

from support import fails_with


def test_changes_give_erofs_and_reach_no_bucket(bucket, mount):
    bucket.put_many({"d/": b"", "f": b"data"})
    root = mount("-o", "ro").path
    file, new = root / "f", root / "new"
    changes = [
        (os.open, new, os.O_WRONLY | os.O_CREAT),
        (os.open, file, os.O_WRONLY),
        (os.open, file, os.O_RDWR),
        (os.open, file, os.O_RDONLY | os.O_TRUNC),
        (os.truncate, file, 0),
        (os.chmod, file, 0o600),
        (os.utime, file, (1, 1)),
        (os.unlink, file),
        (os.rename, file, new),
        (os.link, file, new),
        (os.symlink, "f", new),
        (os.mkfifo, new),
        (os.mkdir, new),
        (os.rmdir, root / "d"),
    ]
    for change, *arguments in changes:
        with fails_with(errno.EROFS):
            change(*arguments)
    assert bucket.names() == ["d/", "f"]
    assert bucket.get("f") == b"data"
