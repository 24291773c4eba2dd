"""Small local disks that go wrong on demand, and a shortage of descriptors. Needs root or sudo."""

import errno
import os
import resource
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Self

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
COMMAND_SECONDS = 60
FILLER = "filler"
PAGE = 4096


def _as_root(*argv: str | Path, check: bool = True) -> None:
    subprocess.run([*AS_ROOT, *argv], check=check, timeout=COMMAND_SECONDS,
                   stderr=None if check else subprocess.DEVNULL)


class Disk:
    """A tmpfs of `size` bytes, as a context manager. `path` is an empty directory on it."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __enter__(self) -> Self:
        self._scratch = Path(tempfile.mkdtemp(prefix="gcsfuse-disk-")).resolve()
        self._root = self._scratch / "root"
        self.path = self._root / "files"
        try:
            self._root.mkdir()
            self._mount()
            self.path.mkdir()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._unmount()
        shutil.rmtree(self._scratch)

    def _mount(self) -> None:
        _as_root("mount", "-t", "tmpfs", "-o", f"size={self._size}", "tmpfs", self._root)

    def _unmount(self) -> None:
        if self._root.is_mount():
            _as_root("umount", "--lazy", self._root)

    def fill(self, leave: int = 0) -> None:
        """Takes all but about `leave` bytes. A file's last page may still have room."""
        with open(self._root / FILLER, "ab", buffering=0) as filler:
            try:
                while filler.write(bytes(PAGE)):
                    pass
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            filler.truncate(max(0, os.fstat(filler.fileno()).st_size - leave))

    def free(self) -> None:
        """Undoes `fill`."""
        (self._root / FILLER).unlink(missing_ok=True)

    def freeze(self) -> None:
        """Making, opening to write, renaming and removing files give EPERM, even to root.

        Writes to a file that is already open fail only on a BreakableDisk.
        """
        # It complains of any file that vanishes under it.
        _as_root("chattr", "-R", "+i", self.path, check=False)
        assert not os.access(self.path, os.W_OK), "chattr +i had no effect"

    def thaw(self) -> None:
        """Undoes `freeze`."""
        _as_root("chattr", "-R", "-i", self.path, check=False)


class BreakableDisk(Disk):
    """ext4 on a loop device, since a tmpfs cannot turn read-only under a file that is open.

    `size` is at least 1 MiB, of which ext4 keeps about a tenth.
    """

    def _mount(self) -> None:
        image = self._scratch / "image"
        image.unlink(missing_ok=True)
        with open(image, "wb") as file:
            file.truncate(self._size)
        _as_root("mkfs.ext4", "-q", "-m0", "-b4096", "-O", "^has_journal", "-E",
                 f"root_owner={os.getuid()}:{os.getgid()}", image)
        _as_root("mount", "-o", "loop,nodelalloc", image, self._root)

    def turn_read_only(self) -> None:
        """As after a disk error: every change gives EROFS, through open files too."""
        _as_root("mount", "-o", "remount,abort", self._root)

    def repair(self) -> None:
        """Puts the files on a sound disk at the same path. Stop the daemon first."""
        copy = shutil.copytree(self.path, self._scratch / "copy")
        self._unmount()
        self._mount()
        shutil.move(copy, self.path)


@contextmanager
def descriptors_limited(pid: int, spare: int = 0) -> Iterator[None]:
    """The process gets EMFILE once it has opened about `spare` more files or sockets."""
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    unused = [fd for fd in range(len(used) + spare + 1) if fd not in used]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (unused[spare], before[1]))
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, before)
