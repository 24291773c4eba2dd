"""Everything the emulator remembers: buckets, settings, faults and counters."""

import random
import re
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field, replace
from typing import Any

from emulator.bucket import Bucket, WriteRate
from emulator.content import Reserve
from emulator.errors import Refusal, not_found
from emulator.faults import OPS, Fault
from emulator.folders import HierarchicalBucket
from emulator.network import MODELS, Model
from emulator.objects import Object
from emulator.rapid import RapidBucket
from emulator.resumable import Upload
from emulator.s3.bucket import S3Bucket
from emulator.settings import Settings

LOG_LENGTH = 20_000
KINDS = {"flat": Bucket, "hns": HierarchicalBucket, "rapid": RapidBucket, "s3": S3Bucket}


@dataclass
class Traffic:
    requests: Counter[str] = field(default_factory=Counter)
    peak_in_flight: Counter[str] = field(default_factory=Counter)
    billed: Counter[str] = field(default_factory=Counter)
    bytes_down: int = 0
    bytes_up: int = 0
    ranges: int = 0
    flushes: int = 0
    redirects: int = 0
    log: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=LOG_LENGTH))


class Service:
    def __init__(self) -> None:
        self.in_flight: Counter[str] = Counter()
        self.grpc_port = 0
        self.reset()

    def reset(self) -> None:
        self.buckets: dict[str, Bucket] = {}
        self.uploads: dict[str, Upload] = {}
        self.rewrites: dict[str, tuple[tuple[object, ...], int]] = {}
        self.first_results: OrderedDict[tuple[str, ...], tuple[float, Object | None]]
        self.first_results = OrderedDict()
        self.faults: list[Fault] = []
        self.reserve: Reserve | None = None
        self.traffic = Traffic()
        self.settings = Settings()
        self.model = Model()
        self.write_rate = WriteRate()
        self.rng = random.Random(self.settings.seed)

    def configure(self, **changes: Any) -> None:
        settings = replace(self.settings, **changes)
        model = MODELS[settings.model]
        if settings.latency_ms is not None:
            latency = settings.latency_ms / 1000
            model = replace(model, read_latency=latency, write_latency=latency,
                            range_latency=latency, flush_latency=latency)
        self.settings, self.model = settings, model
        if "seed" in changes:
            self.rng.seed(settings.seed)
        if "write_rate" in changes:
            self.write_rate = WriteRate(settings.write_rate)
        for bucket in self.buckets.values():
            bucket.write_rate, bucket.settings = self.write_rate, settings

    def create_bucket(self, name: str, kind: str = "flat", **settings: Any) -> None:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?", name):
            raise ValueError(f"invalid bucket name {name!r}")
        if name in self.buckets:
            raise ValueError(f"bucket {name!r} already exists")
        if kind not in KINDS:
            raise ValueError(f"unknown bucket kind {kind!r}; choose from {', '.join(KINDS)}")
        if not set(settings.get("deny", ())) <= set(OPS):
            raise ValueError(f"deny takes ops from {OPS}")
        self.buckets[name] = KINDS[kind](name, self.write_rate, self.settings, **settings)

    def bucket(self, name: str) -> Bucket:
        if name not in self.buckets:
            raise not_found("The specified bucket does not exist.")
        self.buckets[name].catch_up()
        return self.buckets[name]

    def authenticate(self, authorization: str | None) -> None:
        if self.settings.tokens is None:
            return
        if authorization is None:
            raise Refusal(401, "required", "Anonymous caller does not have access.")
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or token not in self.settings.tokens:
            raise Refusal(401, "authError", "Invalid Credentials")

    def admit(self, op: str, bucket_name: str, name: str, user_project: str | None) -> Bucket:
        """A project that is named pays, whether or not the bucket is requester-pays."""
        bucket = self.bucket(bucket_name)
        bucket.admit(op, user_project, name)
        self.traffic.billed[user_project or "owner"] += 1
        return bucket

    def draw_fault(self, op: str, name: str, only: str | None = None) -> Fault | None:
        """The first fault that strikes this request; of the kind `only`, if that is given."""
        return next((fault for fault in self.faults
                     if only in (None, fault.kind) and fault.strikes(op, name, self.rng)), None)

    def begin(self, op: str, record: dict[str, Any]) -> None:
        self.in_flight[op] += 1
        traffic = self.traffic
        traffic.requests[op] += 1
        traffic.peak_in_flight[op] = max(traffic.peak_in_flight[op], self.in_flight[op])
        traffic.log.append(record)

    def end(self, op: str) -> None:
        self.in_flight[op] -= 1
