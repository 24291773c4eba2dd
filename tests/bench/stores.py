"""Where a workload's objects live: in the emulator, or under a fresh prefix of a real bucket."""

import base64
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.clients import Setting, Source, ours
from bench.workload import ON_FLAT, Workload
from emulator import crc
from emulator.client import Counters, Emulator, Resource
from emulator.content import MIB, generate
from gcs.prefix import AT_ONCE, REAL_SERVICE, Prefix, Service, fresh_prefix
from harness.certificates import Authority
from harness.mount import users_environment

BUCKET = "bench"
FILLING_SECONDS = 3600
QUIET_SECONDS, SETTLING_POLLS = 0.4, 25


class Stored(NamedTuple):
    size: int
    crc32c: int


class Store(ABC):
    """A context manager, which leaves nothing behind. `source` is set by fill()."""

    source: Source

    def __enter__(self) -> "Store":
        return self

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    def adapt(self, workload: Workload) -> Workload | None:
        """The workload as it runs here, or None if it has no meaning here."""
        return workload

    @abstractmethod
    def fill(self, workload: Workload) -> None:
        """Leaves only the workload's objects: its folder's, or else generate(size, seed=N)."""

    @abstractmethod
    def files(self) -> dict[str, Stored]:
        """Every object but the directory markers."""

    @contextmanager
    def unhurried(self, workload: Workload) -> Iterator[None]:
        """Spares untimed work the network's delays, if they are only a model."""
        yield

    def reserve(self, size: int) -> None:
        """Prepares for uploads of this many bytes."""

    def settle(self) -> None:
        """Waits for the traffic that outlasts a program, such as guesses that it never reads."""

    def take_counters(self) -> Counters | None:
        """The traffic since the last call, if it can be known."""
        return None


class Emulated(Store):
    def __init__(self) -> None:
        self._running = ExitStack()

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def fill(self, workload: Workload) -> None:
        self._start(workload.tls)
        emulator, small = self._emulator, {}
        emulator.create_bucket(BUCKET, kind=workload.kind)
        if workload.folder:
            emulator.load(BUCKET, workload.folder)
        for seed, (name, size) in enumerate(() if workload.folder else workload.objects.items()):
            if size > MIB:
                emulator.put_generated(BUCKET, name, size, seed, workload.period)
            else:
                small[name] = b"".join(generate(size, seed))
        emulator.put_many(BUCKET, small)
        emulator.configure(model=workload.model, s3_plain_ids=True)

    def _start(self, with_tls: bool) -> None:
        self._running.close()
        tls, env = None, {}
        if with_tls:
            folder = self._running.enter_context(tempfile.TemporaryDirectory())
            authority = Authority(Path(folder, "authority"))
            tls, env = authority.issue(), {"SSL_CERT_FILE": str(authority.certificate)}
        self._emulator = self._running.enter_context(Emulator(tls=tls))
        self.source = Source(self._emulator.url, BUCKET, env=env)

    def files(self) -> dict[str, Stored]:
        names = (name for name in self._emulator.names(BUCKET) if not name.endswith("/"))
        found = {name: self._emulator.stat(BUCKET, name) for name in names}
        return {name: _stored(resource) for name, resource in found.items() if resource}

    @contextmanager
    def unhurried(self, workload: Workload) -> Iterator[None]:
        self._emulator.configure(model="none")
        try:
            yield
        finally:
            self._emulator.configure(model=workload.model)

    def reserve(self, size: int) -> None:
        self._emulator.reserve(size)

    def settle(self) -> None:
        for _ in range(SETTLING_POLLS):
            before = self._emulator.counters()
            time.sleep(QUIET_SECONDS)
            if self._emulator.counters() == before:
                return

    def take_counters(self) -> Counters:
        counters = self._emulator.counters()
        self._emulator.reset_counters()
        return counters


class RealBucket(Store):
    """Raises OSError if the bucket cannot be reached. An `endpoint` is used anonymously."""

    def __init__(
        self, name: str, endpoint: str | None, grpc_endpoint: str | None, binary: Path
    ) -> None:
        self._whole = self._part = Prefix(Service(endpoint), name, fresh_prefix())
        if endpoint:
            self.source = Source(self._whole.service.url, name, grpc_url=grpc_endpoint)
        else:
            self.source = Source(None, name, env=users_environment(), grpc_url=REAL_SERVICE)
        self.source = replace(self.source, prefix=self._whole.prefix)
        self._numbers = count()
        self._binary = binary
        self.address = f"gs://{name}/{self._whole.prefix}"

    def __exit__(self, *exception: object) -> None:
        self._whole.clear()

    def adapt(self, workload: Workload) -> Workload | None:
        # Those that only vary the model or the transport would repeat `read`.
        if workload.model == "none" or workload.tls:
            return None
        if workload.kind == "rapid" and self._whole.kind != "rapid":
            return None
        return replace(
            workload,
            kind=self._whole.kind,
            model="real" if self._whole.service.is_real else "endpoint",
            peers=tuple(peer for peer in workload.peers if peer != ON_FLAT),
        )

    def fill(self, workload: Workload) -> None:
        """Writes through our daemon, which streams large objects to every kind of bucket."""
        self._part.clear()
        service, name = self._whole.service, self._whole.name
        self._part = Prefix(service, name, f"{self._whole.prefix}{next(self._numbers)}/")
        self.source = replace(self.source, prefix=self._part.prefix)
        with self._mounted() as root:
            _write_objects(root, workload)

    def files(self) -> dict[str, Stored]:
        names = (name for name in self._part.names() if name and not name.endswith("/"))
        if self._whole.kind != "rapid":
            return {name: _stored(found) for name in names if (found := self._part.stat(name))}
        # The JSON API's size and checksum lag behind an object that is not finalized.
        with self._mounted() as root:
            return {name: read_back(root / name) for name in names}

    @contextmanager
    def _mounted(self) -> Iterator[Path]:
        with mount_point() as path:
            with ours(Setting(self.source, path, path, FILLING_SECONDS, self._binary, ())):
                yield path


def _stored(resource: Resource) -> Stored:
    checksum = base64.b64decode(resource.get("crc32c", ""))
    return Stored(int(resource["size"]), int.from_bytes(checksum, "big"))


def read_back(path: Path) -> Stored:
    with path.open("rb") as file:
        checksum = reduce(crc.extend, iter(lambda: file.read(MIB), b""), 0)
        return Stored(file.tell(), checksum)


@contextmanager
def mount_point() -> Iterator[Path]:
    """Never removed as a tree: were it still mounted, that would delete objects."""
    path = Path(tempfile.mkdtemp(prefix="gcsfuse-bench-"))
    try:
        yield path
    finally:
        path.rmdir()


def _write_objects(root: Path, workload: Workload) -> None:
    def write(seed: int, name: str) -> None:
        if workload.folder:
            shutil.copyfile(workload.folder / name, root / name)
            return
        size = workload.objects[name]
        with open(root / name, "wb") as file:
            while (left := size - file.tell()) > 0:
                file.writelines(generate(min(left, workload.period or left), seed))

    for directory in sorted({name.rpartition("/")[0] for name in workload.objects}):
        (root / directory).mkdir(parents=True, exist_ok=True)
    files = [entry for entry in enumerate(workload.objects) if not entry[1].endswith("/")]
    with ThreadPoolExecutor(4 * AT_ONCE) as threads:
        list(threads.map(lambda entry: write(*entry), files))
