"""Finds the local copies that a daemon leaves of what it could not upload."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Iterable

from emulator.client import Emulator

from harness.mount import LIFETIME, SANITIZER_REPORT, default_binary, isolated_environment

PATTERNS = ("gcsfuse-unsaved-*", "kept-*")


def _rebuilt(copy: Path, url: str, allow_gaps: bool) -> bytes | None:
    """A copy may leave out what is in the bucket already."""
    with TemporaryDirectory(prefix="gcsfuse-rebuilt-") as folder:
        whole = Path(folder, "whole")
        flags = [f"--custom-endpoint={url}", f"--grpc-endpoint={Emulator.grpc_urls[url]}",
                 "--anonymous-access", f"--temp-dir={copy.parent}", *["--allow-gaps"] * allow_gaps]
        run = subprocess.run([default_binary(), "recover", "rebuild", copy, whole, *flags],
                             env=isolated_environment(Path(folder, "home")), timeout=LIFETIME)
        for report in Path(folder).glob("sanitizer.*"):
            assert not SANITIZER_REPORT.search(report.read_text()), report.read_text()
        return whole.read_bytes() if run.returncode == 0 else None


def has_copy(content: bytes, places: Iterable[Path], url: str,
             only: list[slice] | None = None) -> bool:
    """Whether a user can get `content`, or `only` those parts of it, back from these places."""

    def matches(found: bytes | None) -> bool:
        return found is not None and all(found[at] == content[at] for at in only or [slice(None)])

    copies = [path for place in places for pattern in PATTERNS for path in place.glob(pattern)
              if path.stat().st_size == len(content)]
    return (any(matches(path.read_bytes()) for path in copies)
            or any(matches(_rebuilt(path, url, bool(only))) for path in copies))
