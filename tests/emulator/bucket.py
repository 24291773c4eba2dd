"""A flat bucket's state and rules. It knows no transport, and no call yields: each is atomic."""

import time
from bisect import bisect_left, insort
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Iterable, Sequence

from emulator import access
from emulator.content import Content
from emulator.errors import Refusal, invalid, not_found
from emulator.history import History
from emulator.listing import MAX_PAGE, Page, Selection, list_page
from emulator.objects import (MAX_OBJECT_BYTES, UNCONDITIONAL, Attributes, Conditions, Object,
                              check_name, merge_attributes)
from emulator.settings import Settings
from emulator.trash import Trash

MAX_COMPOSE_SOURCES = 32
MAX_COMPONENT_COUNT = 2**31 - 1
_NEED_NO_PROJECT = ("resumable_chunk", "folder_rename", "operation")


class WriteRate:
    """Limits how often one name changes, and apart from that how often its metadata does."""

    def __init__(self, per_second: float | None = None) -> None:
        self._per_second = per_second
        self._allowed_at: dict[tuple[str, str, str], float] = {}

    def spend(self, bucket: str, name: str, kind: str) -> None:
        if not self._per_second:
            return
        now = time.monotonic()
        if now < self._allowed_at.get((bucket, name, kind), now):
            raise Refusal(429, "rateLimitExceeded",
                          f"The object {bucket}/{name} exceeded the rate limit for object "
                          "mutation operations (create, update, and delete).")
        self._allowed_at[bucket, name, kind] = now + 1 / self._per_second


@dataclass(frozen=True)
class Source:
    """Names an existing object, and what must be true of it. Generation 0 is the live one."""

    name: str
    generation: int | None = None
    conditions: Conditions = UNCONDITIONAL


@dataclass
class Bucket:
    name: str
    write_rate: WriteRate
    settings: Settings
    requester_pays: bool = False
    storage_class: str = "STANDARD"
    retention: float | None = None
    default_event_based_hold: bool = False
    deny: Sequence[str] = ()
    versioning: bool = False
    soft_delete: float | None = None
    created: float = field(default_factory=time.time, init=False)
    objects: dict[str, Object] = field(default_factory=dict, init=False)
    names: list[str] = field(default_factory=list, init=False)
    versions: History = field(default_factory=History, init=False)  # live ones too, if versioning
    trash: Trash = field(default_factory=Trash, init=False)
    has_restore_tokens: ClassVar[bool] = False

    def admit(self, op: str, user_project: str | None, name: str) -> None:
        """`name` is the object, folder or prefix that the call is about."""
        self.admit_op(op, user_project)
        if op in access.PERMISSION_OF_OP:
            self.require(access.PERMISSION_OF_OP[op], name)

    def admit_op(self, op: str, user_project: str | None) -> None:
        if op == "folder_rename" and user_project:
            raise invalid("This operation does not support custom billing projects.")
        if self.requester_pays and not user_project and op not in _NEED_NO_PROJECT:
            raise Refusal(400, "userProjectMissing",
                          "Bucket is a requester pays bucket but no user project provided.")
        if op in self.deny:
            raise Refusal(403, "forbidden",
                          f"The caller does not have permission to {op} in bucket {self.name}.")
        if op in self.settings.org_policy_forbids:
            raise Refusal(412, "orgPolicyConstraintFailed",
                          "Request violates constraint 'constraints/gcp.restrictNonCmekServices'")

    def require(self, permission: str, name: str) -> None:
        access.require(self.settings, permission, name)

    def admit_json(self, op: str, name: str) -> None:
        """Refuses what this kind of bucket offers only over gRPC, or not at all."""

    def get(self, source: Source) -> Object:
        live = self.versions.get(source.name, source.generation or 0)
        live = live or self.objects.get(source.name)
        if live is None or source.generation not in (None, 0, live.generation):
            if live is None and self.settings.missing_fails_condition:
                source.conditions.check(None)
            raise not_found(f"No such object: {self.name}/{source.name}")
        source.conditions.check(live)
        return live

    def changeable(self, source: Source) -> Object:
        """The object that a patch, delete or move is about to change."""
        return self.get(source)

    def catch_up(self) -> None:
        """Completes whatever the bucket does by itself as time passes."""
        self.trash.expire()

    def check_soft_delete(self) -> None:
        if not self.soft_delete:
            raise Refusal(400, "SoftDeletePolicyRequired", "The bucket has no soft delete policy.")

    def soft_deleted(self, name: str, generation: int | None, token: str | None) -> Object:
        self.check_soft_delete()
        if not generation:
            raise Refusal(400, "required", "A soft-deleted object is named by its generation.")
        found = self.trash.get(name, generation)
        if not (found and found.soft_deletion
                and token in (None, found.soft_deletion.restore_token)):
            raise not_found(f"No such object: {self.name}/{name}")
        return found

    def restore(self, name: str, generation: int | None, token: str | None,
                conditions: Conditions) -> Object:
        """Makes a new generation, and leaves the soft-deleted one where it is."""
        self.check_soft_delete()
        kept = self.versions.get(name, generation or 0) or self.objects.get(name)
        if kept and kept.generation == generation:
            raise Refusal(412, "objectNotSoftDeleted", "The object is live or noncurrent.")
        old = self.soft_deleted(name, generation, token)
        return self.write(name, old.content, old.attributes, conditions, old.component_count)

    def now(self) -> float:
        return time.time()

    def page_limit(self, asked: int | None) -> int:
        return min(asked or MAX_PAGE, self.settings.page_size or MAX_PAGE, MAX_PAGE)

    def page(self, selection: Selection, resume_at: str, limit: int) -> Page:
        return list_page(self.names, selection, resume_at, limit)

    def check_name(self, name: str) -> None:
        check_name(name)

    def check_write(self, name: str, conditions: Conditions) -> None:
        self.check_name(name)
        self.require("objects.create", name)
        live = self.objects.get(name)
        conditions.check(live)
        if live:
            self.require("objects.delete", name)
            self._check_removable(live)

    def write(self, name: str, content: Content, attributes: Attributes, conditions: Conditions,
              component_count: int | None = None) -> Object:
        self.check_write(name, conditions)
        if content.size > MAX_OBJECT_BYTES:
            raise invalid("An object is limited to 5 TiB.")
        self.write_rate.spend(self.name, name, "data")
        return self.insert(name, content, attributes, component_count)

    def patch(self, source: Source, changes: dict[str, Any]) -> Object:
        live = self.changeable(source)
        merge_attributes(live.attributes, changes)  # A refused patch must not count as a write.
        self.write_rate.spend(self.name, live.name, "metadata")
        return self.amend(live, changes)

    def delete(self, source: Source) -> None:
        live = self.changeable(source)
        self._check_removable(live)
        self.write_rate.spend(self.name, live.name, "data")
        if source.generation:
            self.purge(live)
        else:
            self.discard(live)

    def move(self, source: Source, name: str, conditions: Conditions) -> Object:
        if source.name == name:
            raise invalid("The source and destination object names must differ.")
        live = self.changeable(source)
        if live.deleted:
            raise not_found(f"No such object: {self.name}/{source.name}")
        self._check_removable(live)
        moved = self.write(name, live.content, live.attributes, conditions, live.component_count)
        self.remove(live.name)
        return moved

    def compose(self, sources: list[Source], name: str, attributes: Attributes,
                conditions: Conditions, delete_sources: bool) -> Object:
        if not 1 <= len(sources) <= MAX_COMPOSE_SOURCES:
            raise invalid(f"The number of source components provided ({len(sources)}) must be "
                          f"from 1 to {MAX_COMPOSE_SOURCES}.")
        for source in sources:
            self.require("objects.get", source.name)
            if delete_sources:
                self.require("objects.delete", source.name)
        parts = [self.get(source) for source in sources]
        if len({part.attributes["storageClass"] for part in parts}) > 1:
            raise invalid("The source components must have the same storage class.")
        spent = {part.name for part in parts if delete_sources and not part.deleted} - {name}
        for part_name in spent:
            self._check_removable(self.objects[part_name])
        count = min(sum(part.component_count or 1 for part in parts), MAX_COMPONENT_COUNT)
        content = Content.join([part.content for part in parts])
        composite = self.write(name, content, attributes, conditions, count)
        for part_name in spent:
            self.discard(self.objects[part_name])
        return composite

    def _check_removable(self, live: Object) -> None:
        if live.attributes.get("temporaryHold") or live.attributes.get("eventBasedHold"):
            raise Refusal(403, "objectUnderActiveHold",
                          f"Object '{self.name}/{live.name}' is under an active hold.")
        if self.retention and time.time() < live.created + self.retention:
            raise Refusal(403, "retentionPolicyNotMet",
                          f"Object '{self.name}/{live.name}' is subject to the bucket's "
                          "retention policy.")

    # These change the state with no regard to conditions, holds or rates: tests arrange with them.

    def insert(self, name: str, content: Content, attributes: Attributes,
               component_count: int | None = None) -> Object:
        defaults: Attributes = {"storageClass": self.storage_class}
        if self.default_event_based_hold:
            defaults["eventBasedHold"] = True
        return self.store(Object(self.name, name, content, defaults | attributes, component_count,
                                 retention=self.retention))

    def store(self, made: Object) -> Object:
        old = self.objects.get(made.name)
        if not old:
            insort(self.names, made.name)
        elif self.versioning:
            self.versions.put(replace(old, deleted=made.created))
        elif old.generation != made.generation:
            self._soft_delete(old)
        if self.versioning:
            self.versions.put(made)
        self.objects[made.name] = made
        return made

    def amend(self, live: Object, changes: dict[str, Any]) -> Object:
        fixed = ("storageClass", "kmsKeyName")
        changes = {key: value for key, value in changes.items() if key not in fixed}
        amended = replace(live, attributes=merge_attributes(live.attributes, changes),
                          metageneration=live.metageneration + 1, patched=time.time())
        if amended.deleted:
            self.versions.put(amended)
            return amended
        return self.store(amended)

    def discard(self, live: Object) -> None:
        """Deletes a name. Its object becomes noncurrent, or else soft-deleted, if it can."""
        if self.versioning:
            self.remove(live.name)
        else:
            self.purge(live)

    def purge(self, obj: Object) -> None:
        """Deletes one generation, which only soft delete then keeps."""
        if not obj.deleted:
            self.remove(obj.name)
        if self.versioning:
            self.versions.drop(obj)
        self._soft_delete(obj)

    def _soft_delete(self, obj: Object) -> None:
        if self.soft_delete:
            self.trash.add(obj, self.now(), self.soft_delete, self.has_restore_tokens)

    def remove(self, name: str) -> None:
        """Vacates a name as a move does, which soft-deletes nothing."""
        live = self.objects.pop(name)
        if self.versioning:
            self.versions.put(replace(live, deleted=self.now()))
        del self.names[bisect_left(self.names, name)]

    def age(self, seconds: float) -> None:
        for obj in (*self.generations(), *self.trash):
            obj.age(seconds)

    def generations(self) -> Iterable[Object]:
        """Live and noncurrent, in the order of a listing."""
        if self.versioning:
            return self.versions
        return (self.objects[name] for name in self.names)
