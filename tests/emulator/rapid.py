"""A Rapid bucket: objects that grow under one generation, with one writer at a time."""

import secrets
import time
from collections import deque
from dataclasses import dataclass, field, replace

from emulator.bucket import Source
from emulator.content import Content, Growing
from emulator.errors import Code, Refusal, failure, not_found
from emulator.folders import HierarchicalBucket
from emulator.objects import Appendable, Attributes, Conditions, Object, new_generation

_UNSUPPORTED_OPS = ("upload", "resumable_start", "compose", "rewrite")
# So many replaced or deleted objects can still be read through a handle.
RETIRED_OBJECTS = 16


def new_routing_token() -> str:
    """Has characters that a client would spoil by escaping them."""
    return f"{secrets.token_hex(4)}/+{secrets.token_hex(4)}=="


@dataclass(frozen=True)
class Writer:
    """The right to append to `opened`, which lasts until the next takeover."""

    opened: Object
    state: Appendable
    epoch: int


@dataclass
class RapidBucket(HierarchicalBucket):
    storage_class: str = "RAPID"
    routing_token: str = field(default_factory=new_routing_token, init=False)
    _retired: deque[Object] = field(default_factory=lambda: deque(maxlen=RETIRED_OBJECTS),
                                    init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.requester_pays or self.storage_class != "RAPID":
            raise ValueError("a Rapid bucket has one storage class, and no requester pays")
        if self.soft_delete:
            raise ValueError("a Rapid bucket has no soft delete")

    def admit_json(self, op: str, name: str) -> None:
        live = self.objects.get(name)
        unreadable = live and live.appendable and not self.settings.json_reads_unfinalized
        if op in (*_UNSUPPORTED_OPS, *self.settings.json_refuses) or (op == "read" and unreadable):
            raise Refusal(self.settings.json_refusal_status, "invalid",
                          f"The JSON API does not support this call ({op}) on a Rapid bucket.")

    def move(self, source: Source, name: str, conditions: Conditions) -> Object:
        live = self.objects.get(source.name)
        moved = super().move(source, name, conditions)
        assert live
        return self.store(replace(moved, appendable=live.appendable, listed=live.listed))

    def is_live(self, obj: Object) -> bool:
        live = self.objects.get(obj.name)
        return live is not None and live.generation == obj.generation

    def reopen(self, name: str, generation: int) -> Object:
        """What a read handle leads to."""
        for obj in self._retired if self.settings.reads_after_move else ():
            if (obj.name, obj.generation) == (name, generation):
                return obj
        return self.get(Source(name, generation))

    def create(self, name: str, attributes: Attributes, conditions: Conditions) -> Writer:
        if not self.settings.creation_metadata:
            attributes = {key: value for key, value in attributes.items() if key != "metadata"}
        return self.seize(self.unfinalize(self.write(name, Content([]), attributes, conditions)))

    def take_over(self, source: Source) -> Writer:
        live = self.changeable(source)
        _state_of(live)
        self.write_rate.spend(self.name, live.name, "data")
        return self.seize(live)

    def resume(self, source: Source, epoch: int) -> Writer:
        live = self.changeable(source)
        writer = Writer(live, _state_of(live), epoch)
        self.check_writer(writer)
        writer.state.received.restart(live.content)
        return writer

    def check_writer(self, writer: Writer) -> None:
        if writer.state.finalized:
            raise _already_finalized()
        outcome = "follow" if self.is_live(writer.opened) else self.settings.writes_after_move
        if outcome == "missing":
            raise not_found(f"No such object: {self.name}/{writer.opened.name}")
        if outcome == "fenced" or writer.epoch != writer.state.epoch:
            raise failure(Code(self.settings.fence_code),
                          "A different writer has become the exclusive writer of this object.")
        self._check_not_renaming(writer.state.name)

    def persist(self, writer: Writer, closing: bool = False) -> None:
        content = writer.state.persisted = writer.state.received.snapshot()
        if live := self._holder(writer.state):
            lag = self.settings.listed_size
            shows = lag == "exact" or (lag == "closed" and closing)
            self.store(replace(live, content=content, listed=content if shows else live.listed))

    def finalize(self, writer: Writer) -> Object:
        self.persist(writer)
        writer.state.finalized = True
        live = self._holder(writer.state)
        final = replace(live or writer.opened, content=writer.state.persisted, appendable=None,
                        listed=None, finalized=time.time())
        final.stale_crcs = [writer.opened.shown.crc32c()] * self.settings.lagging_hashes
        if self.settings.finalize_changes_generation:
            final.generation = new_generation()
        return self.store(final) if live else final

    def _holder(self, state: Appendable) -> Object | None:
        live = self.objects.get(state.name)
        return live if live and live.appendable is state else None

    # As in Bucket, tests arrange with these.

    def unfinalize(self, made: Object) -> Object:
        state = Appendable(made.name, Growing(), made.content)
        return self.store(replace(made, appendable=state, listed=made.content))

    def seize(self, live: Object) -> Writer:
        """Fences the writer before, whose unflushed bytes are lost."""
        state = _state_of(live)
        state.epoch += 1
        state.received.restart(live.content)
        return Writer(live, state, state.epoch)

    def insert(self, name: str, content: Content, attributes: Attributes,
               component_count: int | None = None) -> Object:
        return super().insert(name, content, attributes | {"storageClass": "RAPID"})

    def store(self, made: Object) -> Object:
        if made.name in self.objects and not self.is_live(made):
            self._retired.append(self.objects[made.name])
        if made.appendable:
            made.appendable.name = made.name
        return super().store(made)

    def remove(self, name: str) -> None:
        self._retired.append(self.objects[name])
        super().remove(name)


def _already_finalized() -> Refusal:
    return failure(Code.FAILED_PRECONDITION, "The object has already been finalized.")


def _state_of(live: Object) -> Appendable:
    if live.appendable is None:
        raise _already_finalized()
    return live.appendable


def rapid(bucket: object) -> RapidBucket:
    if not isinstance(bucket, RapidBucket):
        raise failure(Code.INVALID_ARGUMENT, "This call needs a Rapid bucket.")
    return bucket
