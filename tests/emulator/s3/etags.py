"""ETags, without their quotes, and the conditions on them."""

import hashlib
import struct
from dataclasses import dataclass

from emulator.content import Content
from emulator.objects import Object
from emulator.s3.errors import S3Error


def of_part(content: Content) -> str:
    """MD5 is slower than the network, so a big part gets a stand-in unless its MD5 is known."""
    if content.md5_is_cheap():
        return content.md5().hex()
    return hashlib.md5(struct.pack(">IQ", content.crc32c(), content.size)).hexdigest()


def of_parts(etags: list[str]) -> str:
    return f"{hashlib.md5(bytes.fromhex(''.join(etags))).hexdigest()}-{len(etags)}"


def as_one_part(content: Content) -> str:
    return of_parts([of_part(content)])


def without_hashing(content: Content) -> str:
    """Clients take a plain ETag for the MD5, so a stand-in must have the multipart form."""
    return content.md5().hex() if content.md5_is_cheap() else as_one_part(content)


def quoted(etag: str) -> str:
    return f'"{etag}"'


def matches(header: str, obj: Object) -> bool:
    return header == "*" or obj.etag in (etag.strip().strip('"') for etag in header.split(","))


def failed(condition: str) -> S3Error:
    return S3Error("PreconditionFailed", "At least one of the preconditions did not hold.",
                   Condition=condition)


@dataclass(frozen=True)
class Guard:
    """What must be true of the object that a write or a delete replaces."""

    if_match: str | None = None
    if_none_match: str | None = None

    def check(self, live: Object | None, missing_fails: bool) -> None:
        if self.if_none_match not in (None, "*"):
            raise S3Error("NotImplemented", "On a write, If-None-Match can only be *.")
        if self.if_match is not None and not live and not missing_fails:
            raise S3Error("NoSuchKey", "The specified key does not exist.")
        if self.if_match is not None and not (live and matches(self.if_match, live)):
            raise failed("If-Match")
        if self.if_none_match and live:
            raise failed("If-None-Match")
