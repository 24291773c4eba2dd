"""What an object is, and the rules that concern one object alone."""

import itertools
import time
from dataclasses import dataclass, field
from typing import Any

from emulator.content import Content, Growing
from emulator.errors import Refusal, invalid

MAX_NAME_BYTES = 1024
MAX_METADATA_BYTES = 8 * 1024
MAX_OBJECT_BYTES = 5 << 40

# The fields that a client sets, under their names in the JSON API.
Attributes = dict[str, Any]
ATTRIBUTE_TYPES: dict[str, type] = {
    "cacheControl": str,
    "contentDisposition": str,
    "contentEncoding": str,
    "contentLanguage": str,
    "contentType": str,
    "customTime": str,
    "eventBasedHold": bool,
    "kmsKeyName": str,
    "metadata": dict,
    "storageClass": str,
    "temporaryHold": bool,
}
STORAGE_CLASSES = ("STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE", "MULTI_REGIONAL", "REGIONAL")

_serial = itertools.count(1)


def new_generation() -> int:
    """Never repeats, and goes down about as often as up: an odd factor permutes the serials."""
    return 10**15 + next(_serial) * 0x2_78DD_E6E5_FD2B % 2**50


@dataclass(eq=False)
class Appendable:
    """What the writers of an unfinalized object share. It follows the object to a new `name`."""

    name: str
    received: Growing
    persisted: Content
    epoch: int = 0  # rises with each takeover
    finalized: bool = False


@dataclass(frozen=True, slots=True)
class Checksum:
    """One of S3's, as its headers spell it."""

    algorithm: str
    value: str
    type: str = "FULL_OBJECT"


@dataclass(slots=True)
class SoftDeletion:
    began: float
    seconds: float
    restore_token: str | None

    @property
    def ends(self) -> float:
        return self.began + self.seconds


@dataclass(slots=True)
class Object:
    """One generation of a name. It is replaced, never changed, so a reply can hold on to it."""

    bucket: str
    name: str
    content: Content
    attributes: Attributes
    component_count: int | None = None
    generation: int = field(default_factory=new_generation)
    metageneration: int = 1
    created: float = field(default_factory=time.time)
    patched: float | None = None
    finalized: float | None = None  # if that was after its creation
    appendable: Appendable | None = None
    listed: Content | None = None
    retention: float | None = None  # seconds, by the bucket's policy
    stale_crcs: list[int] = field(default_factory=list)  # what the next replies will show
    deleted: float | None = None  # when it ceased to be live
    soft_deletion: SoftDeletion | None = None
    etag: str = ""  # only on S3, as are the rest
    checksum: Checksum | None = None
    version_id: str | None = None
    is_marker: bool = False

    @property
    def updated(self) -> float:
        return self.patched or self.created

    @property
    def shown(self) -> Content:
        """The content that stat and listings describe, which lags while the object grows."""
        return self.listed or self.content

    @property
    def retained_until(self) -> float | None:
        """The period does not begin to run under an event-based hold."""
        if not self.retention or self.attributes.get("eventBasedHold"):
            return None
        return self.created + self.retention

    def age(self, seconds: float) -> None:
        self.created -= seconds
        self.patched = self.patched and self.patched - seconds
        self.deleted = self.deleted and self.deleted - seconds
        if self.soft_deletion:
            self.soft_deletion.began -= seconds

    def show_crc32c(self) -> int:
        return self.stale_crcs.pop() if self.stale_crcs else self.shown.crc32c()

    def md5(self, insist: bool = False) -> bytes | None:
        """Hashing a big object is slow, so that waits for one who insists."""
        if self.component_count is not None or self.attributes["storageClass"] == "RAPID":
            return None
        return self.content.md5() if insist or self.content.md5_is_cheap() else None


@dataclass(frozen=True, slots=True)
class Conditions:
    generation_match: int | None = None
    metageneration_match: int | None = None
    generation_not_match: int | None = None
    metageneration_not_match: int | None = None

    def check(self, live: Object | None) -> None:
        if live:
            self.check_numbers(live.generation, live.metageneration)
        else:
            self.check_numbers(0, -1)

    def check_numbers(self, generation: int, metageneration: int) -> None:
        if (self.generation_match not in (None, generation)
                or self.metageneration_match not in (None, metageneration)
                or (not generation and self.generation_not_match not in (None, 0))):
            raise Refusal(412, "conditionNotMet",
                          "At least one of the pre-conditions you specified did not hold.")
        if (self.generation_not_match == generation
                or self.metageneration_not_match == metageneration):
            raise Refusal(304, "notModified", "Not Modified")


UNCONDITIONAL = Conditions()


def check_name(name: str) -> None:
    if not name:
        raise Refusal(400, "required", "The object needs a name.")
    if _utf8_size(name) > MAX_NAME_BYTES:
        raise invalid(f"The maximum object name length is {MAX_NAME_BYTES} bytes.")
    if ("\r" in name or "\n" in name or name in (".", "..")
            or name.startswith(".well-known/acme-challenge/")):
        raise invalid(f"The specified object name is not valid: {name!r}")


def merge_attributes(base: Attributes, changes: dict[str, Any]) -> Attributes:
    """Applies the settable fields of `changes`. None removes a field or a metadata key."""
    merged = dict(base)
    for key, value in changes.items():
        if key not in ATTRIBUTE_TYPES:
            continue
        if value is not None and not isinstance(value, ATTRIBUTE_TYPES[key]):
            raise invalid(f"Invalid value for {key}: {value!r}")
        if isinstance(value, dict):
            value = _merge_metadata(base.get(key, {}), value)
        if value in (None, "", {}):
            merged.pop(key, None)
        else:
            merged[key] = value
    if changes.get("storageClass") and merged["storageClass"] not in STORAGE_CLASSES:
        raise invalid(f"Invalid storage class: {merged['storageClass']!r}")
    return merged


def _merge_metadata(base: dict[str, str], changes: dict[str, Any]) -> dict[str, str]:
    merged = {key: value for key, value in (base | changes).items() if value is not None}
    if not all(isinstance(value, str) for value in merged.values()):
        raise invalid("Metadata values must be strings.")
    if sum(_utf8_size(key + value) for key, value in merged.items()) > MAX_METADATA_BYTES:
        raise invalid(f"Custom metadata is limited to {MAX_METADATA_BYTES} bytes.")
    return merged


def _utf8_size(text: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise invalid(f"Not valid Unicode: {text!r}") from None
