"""Installed Python packages, and importing them from the current directory."""

import py_compile
import shutil
import sys
import sysconfig
from importlib import import_module
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from random import Random

from bench.programs.names import word
from bench.stopwatch import Stopwatch

INSTALLED = Path(sysconfig.get_path("purelib"))
# With what they require, which depends on their versions.
PACKAGES = ["pandas", "scipy", "numpy", "dateutil", "pytz", "tzdata", "six.py"]
UNCHECKED_HASH = (1).to_bytes(4, "little")
HEADER_SIZE = 16


def _site(seed: int) -> Path:
    """As deep as the original, since compiled modules look for libraries above themselves."""
    return word(Random(seed)) / INSTALLED.relative_to(sys.prefix)


def _compile(source: Path) -> None:
    """Bytecode that names its source's mtime would be stale in a bucket."""
    cached = Path(cache_from_source(str(source)))
    if cached.exists():
        header = MAGIC_NUMBER + UNCHECKED_HASH + bytes(source_hash(source.read_bytes()))
        cached.write_bytes(header + cached.read_bytes()[HEADER_SIZE:])
    else:
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(source), invalidation_mode=mode)


def make_site(folder: Path, seed: int, shrink: int) -> None:
    site = folder / _site(seed)
    site.mkdir(parents=True)
    for name in PACKAGES:
        if (INSTALLED / name).is_dir():
            shutil.copytree(INSTALLED / name, site / name)
        elif (INSTALLED / name).exists():
            shutil.copy(INSTALLED / name, site)
    for source in site.rglob("*.py"):
        _compile(source)


def run_import(watch: Stopwatch, seed: int, shrink: int) -> object:
    site = str(_site(seed).absolute())
    sys.path[:] = [*(entry for entry in sys.path if "site-packages" not in entry), site]
    with watch.running():
        pandas, stats = import_module("pandas"), import_module("scipy.stats")
    files = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
    loaded = sorted(name for name, file in files.items() if file and file.startswith(site))
    if not {"pandas", "scipy.stats", "numpy"} <= set(loaded):
        sys.exit(f"the packages did not come from {site}")
    return loaded, pandas.Series(stats.norm.cdf([0, 1, 2])).sum()
