"""Finds the local copies that a daemon leaves of what it could not upload."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Iterable

from emulator.client import Emulator

from harness.mount import LIFETIME, SANITIZER_REPORT, default_binary, isolated_environment

PATTERNS = ("gcsfuse-unsaved-*", "kept-*")


def _rebuilt(copy: Path, url: str) -> bytes | None:
    """A copy may leave out what is in the bucket already."""
    with TemporaryDirectory(prefix="gcsfuse-rebuilt-") as folder:
        whole = Path(folder, "whole")
        flags = [f"--custom-endpoint={url}", f"--grpc-endpoint={Emulator.grpc_urls[url]}",
                 "--anonymous-access", f"--temp-dir={copy.parent}"]
        run = subprocess.run([default_binary(), "recover", "rebuild", copy, whole, *flags],
                             env=isolated_environment(Path(folder, "home")), timeout=LIFETIME)
        for report in Path(folder).glob("sanitizer.*"):
            assert not SANITIZER_REPORT.search(report.read_text()), report.read_text()
        return whole.read_bytes() if run.returncode == 0 else None


def has_copy(content: bytes, places: Iterable[Path], url: str) -> bool:
    """Whether a user can get `content` back from one of these temp or journal directories."""
    copies = [path for place in places for pattern in PATTERNS for path in place.glob(pattern)
              if path.stat().st_size == len(content)]
    return (any(path.read_bytes() == content for path in copies)
            or any(_rebuilt(path, url) == content for path in copies))
