"""A bucket, two mounts of it and a local directory, shared by the examples of one run."""

import os
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timezone

from emulator.client import Emulator
from harness.bucket import Bucket
from harness.credentials import TokenServer
from harness.mount import Mount
from harness.succession import KILLS_SURVIVED, Reloader

from model import tree, weather

KINDS = ("flat", "hns", "rapid", "s3")
OPTIONS = ("cache", "write-back", "two-mounts", "resumable", "faults", "outage", "mishaps",
           "guessing", "reloads", "kills", "past")
MOMENTS = 4
UNCACHED = ["--metadata-cache-ttl-secs=0", "--metadata-cache-negative-ttl-secs=0"]


@dataclass(frozen=True)
class Setup:
    """Written as a kind of bucket and its options, such as `flat+cache+faults`."""

    text: str

    def __post_init__(self) -> None:
        kind, *options = self.text.split("+")
        if kind not in KINDS or not set(options) <= set(OPTIONS):
            raise ValueError(f"a setup is one of {KINDS}, then any of {OPTIONS}, joined by +")

    def __contains__(self, part: str) -> bool:
        return part in self.text.split("+")

    @property
    def kind(self) -> str:
        return self.text.partition("+")[0]


class Rig:
    """`stack` takes it all down. A daemon that outlives `timeout` seconds counts as hung."""

    def __init__(
        self, stack: ExitStack, emulator: Emulator, setup: Setup, seed: int, timeout: float
    ) -> None:
        self.setup = setup
        self.seed = seed
        self.counts: Counter[str] = Counter()
        self.examples = 0
        self.failure = ""
        self._stack = stack
        self._emulator = emulator
        self._timeout = timeout
        self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gcsfuse-model-"))
        self.local = os.path.realpath(f"{self._folder}/local")
        os.mkdir(self.local)
        emulator.reset()
        # Small pages make every listing a paged one. The seed's parity would go with the setup.
        emulator.configure(page_size=random.Random(seed).choice((3, 1000)))
        self.bucket = Bucket(emulator, "model", setup.kind, versioning="past" in setup)
        self._moments: list[tuple[str, str, tree.Tree]] = []
        self.weather: weather.Weather | None = None
        if "faults" in setup or "outage" in setup:
            self._tokens = stack.enter_context(TokenServer())
            self.weather = weather.Weather(emulator, self._tokens, seed)
        self._names: dict[Mount, str] = {}
        self._reloader: Reloader | None = None
        self._kills: Counter[Mount] = Counter()
        self.active = self._mount("first", cached="two-mounts" not in setup)
        self.other = self._mount("second", cached=False)
        if self.weather:
            stack.callback(self.weather.stop)
            self.weather.start()

    def _mount(self, name: str, cached: bool) -> Mount:
        os.makedirs(f"{self._folder}/temp", exist_ok=True)
        flags = ["--memory-limit=32", f"--temp-dir={self._folder}/temp"]
        flags += ["--supervise"] if "kills" in self.setup else ["--log-severity=warning"]
        flags += [] if cached else UNCACHED
        if "cache" in self.setup:
            flags += [f"--cache-dir={self._folder}/cache", "--file-cache-max-size-mb=24"]
        if "write-back" in self.setup:
            flags += [f"--write-back={self._folder}/journal-{name}"]
        if "resumable" in self.setup:
            flags += ["--parallel-uploads=false"]
        flags += weather.FLAGS if self.weather else []
        env = {"GCE_METADATA_HOST": self._tokens.host} if self.weather else {}
        mount = Mount(self._emulator.url, self.bucket.name, *flags, env=env,
                      anonymous=not self.weather or "s3" in self.setup, timeout=self._timeout)
        self._names[mount] = name
        self._stack.enter_context(mount)
        if "reloads" in self.setup and name == "first":
            self._reloader = self._stack.enter_context(Reloader(mount, self.seed))
        return mount

    def _close(self, mount: Mount) -> None:
        if self._reloader and self._reloader.mount is mount:
            self.counts["reload"] += self._reloader.stop()
        mount.close()

    def kill_daemon(self) -> None:
        self._kills[self.active] += 1
        self.counts["kill"] += 1
        self.active.crash()

    def survives_a_kill(self) -> bool:
        return "kills" in self.setup and self._kills[self.active] < KILLS_SURVIVED

    def remount(self) -> None:
        """The new daemon knows only what is in the bucket, the disk cache and the journal."""
        self._close(self.active)
        self.active = self._mount(self._names[self.active], cached="two-mounts" not in self.setup)

    def record_moment(self, folder: str) -> None:
        """Call it when the bucket has all of that local folder."""
        if "past" in self.setup:
            now = datetime.now(timezone.utc).isoformat()
            self._moments.append((now, folder, tree.snapshot(f"{self.local}/{folder}")))
            if self.setup.kind == "s3":
                # It keeps whole seconds, so a change later in this one would count as earlier.
                time.sleep(1.01 - time.time() % 1)

    def _check_the_past(self) -> None:
        chosen = random.Random(self.seed).sample(self._moments, min(len(self._moments), MOMENTS))
        for moment, folder, expected in chosen:
            with Mount(self._emulator.url, self.bucket.name, f"--as-of={moment}") as mount:
                found = tree.snapshot(f"{mount.path}/{folder}")
            # A change of attributes makes no version on Cloud Storage, so only content counts.
            contents = ({name: value[-1] for name, value in each.items()}
                        for each in (expected, found))
            tree.expect_same(f"the mount as of {moment}", *contents)
            self.counts["moment"] += 1

    def logs(self) -> str:
        return "\n".join(mount.log()[-2000:] for mount in (self.active, self.other))

    def check_remounted(self) -> None:
        """Both daemons exit cleanly, and the bucket and a new mount hold every example's tree."""
        self._close(self.active)
        self._close(self.other)
        assert not os.listdir(f"{self._folder}/temp"), "a file was left in --temp-dir"
        if self.weather:
            assert self.weather.failed_requests(), "no fault struck"
            self.weather.stop()
        # A daemon that is replaced leaves what it was deleting to the collector.
        was_replaced = "reloads" in self.setup or "kills" in self.setup
        tree.expect_bucket(self.local, self.bucket, may_have_hidden=was_replaced)
        self._check_the_past()
        fresh = tree.snapshot(str(self._mount("first", cached=True).path))
        tree.expect_same("a new mount", tree.snapshot(self.local), fresh)
