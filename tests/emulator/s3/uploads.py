"""An unfinished multipart upload, and the rules for joining its parts."""

import secrets
from dataclasses import dataclass, field
from itertools import pairwise

from emulator.content import MIB, Content
from emulator.objects import MAX_OBJECT_BYTES, Attributes, Checksum
from emulator.s3 import checksums, etags
from emulator.s3.errors import S3Error

MIN_PART_BYTES = 5 * MIB
MAX_PART_BYTES = 5 << 30  # also the most that one PutObject takes
MAX_PARTS = 10_000


@dataclass(frozen=True)
class Piece:
    """A part or a whole object, with the digests that describe it."""

    content: Content
    etag: str
    checksum: Checksum | None


def check_size(size: int, limit: int = MAX_PART_BYTES) -> None:
    if size > limit:
        raise S3Error("EntityTooLarge", "The upload exceeds the largest size allowed.",
                      ProposedSize=size, MaxSizeAllowed=limit)


@dataclass
class MultipartUpload:
    key: str
    attributes: Attributes
    algorithm: str | None
    checksum_type: str | None
    initiated: float
    serial: int
    has_plain_id: bool
    parts: dict[int, Piece] = field(default_factory=dict)
    arrived: dict[int, float] = field(default_factory=dict)
    id: str = field(init=False)

    def __post_init__(self) -> None:
        # Ids sort in order of starting, for listings. The end catches a client that does not
        # escape them.
        self.id = f"{self.serial:08x}{secrets.token_urlsafe()}" + "+/=" * (not self.has_plain_id)

    def add(self, number: int, content: Content, checksum: Checksum | None, now: float) -> Piece:
        check_size(content.size)
        if self.algorithm and not checksum and self.checksum_type == "FULL_OBJECT":
            checksum = checksums.of_content(self.algorithm, content)
        if self.algorithm and (not checksum or checksum.algorithm != self.algorithm):
            raise S3Error("InvalidRequest", f"Each part needs a checksum of type {self.algorithm}.")
        self.parts[number] = Piece(content, etags.of_part(content), checksum)
        self.arrived[number] = now
        return self.parts[number]

    def join(self, listed: list[tuple[int, dict[str, str]]], equal_parts: bool) -> Piece:
        """`listed` has the number and the elements of each part that the client named."""
        self._check_order([number for number, _ in listed])
        parts = [self._part(number, elements) for number, elements in listed]
        _check_sizes([part.content.size for part in parts], equal_parts)
        content = Content.join([part.content for part in parts])
        return Piece(content, etags.of_parts([part.etag for part in parts]),
                     self._checksum(parts, content))

    def _check_order(self, numbers: list[int]) -> None:
        if any(first >= second for first, second in pairwise(numbers)):
            raise S3Error("InvalidPartOrder", "The parts must be listed in ascending order.")
        if self.checksum_type == "COMPOSITE" and numbers[-1] != len(numbers):
            raise S3Error("InvalidPartOrder", "A composite checksum needs parts 1, 2, 3 and so on.")

    def _part(self, number: int, elements: dict[str, str]) -> Piece:
        part = self.parts.get(number)
        stated = {name: value for name, value in elements.items() if name.startswith("Checksum")}
        if (not part or part.etag != elements["ETag"].strip('"')
                or (stated and stated != checksums.elements(part.checksum, with_type=False))):
            raise S3Error("InvalidPart", "A part is missing, or is not the one described.",
                          PartNumber=number)
        if self.checksum_type == "COMPOSITE" and not stated:
            raise S3Error("InvalidRequest", f"The checksum of part {number} must be listed.")
        return part

    def _checksum(self, parts: list[Piece], content: Content) -> Checksum | None:
        if not self.algorithm:
            return None
        if self.checksum_type == "FULL_OBJECT":
            return checksums.of_content(self.algorithm, content)
        return checksums.of_parts(self.algorithm,
                                  [part.checksum for part in parts if part.checksum])


def _check_sizes(sizes: list[int], equal_parts: bool) -> None:
    *others, last = sizes
    if others and min(others) < MIN_PART_BYTES:
        raise S3Error("EntityTooSmall", "A part other than the last is too small.",
                      ProposedSize=min(others), MinSizeAllowed=MIN_PART_BYTES)
    if equal_parts and others and (len(set(others)) > 1 or last > others[0]):
        raise S3Error("InvalidPart", "All parts must have one size; the last may be smaller.")
    check_size(sum(sizes), MAX_OBJECT_BYTES)
