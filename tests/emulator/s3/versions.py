"""Version ids. They stand for generations that fall, which puts a history newest first."""

import itertools
import re

from emulator.objects import Object
from emulator.s3.errors import S3Error

NULL = "null"
SOURCE_HEADER = "x-amz-copy-source-version-id"
# An odd factor permutes the numbers, so that ids show no order.
_FACTOR = 0x9E37_79B9_7F4A_7C15
_INVERSE = pow(_FACTOR, -1, 2**64)
_generations = itertools.count(2 * 10**15, -1)


def new_generation() -> int:
    return next(_generations)


def id_of(generation: int) -> str:
    return f"{generation * _FACTOR % 2**64:016x}"


def generation_of(version_id: str) -> int:
    """0 for the null version, which a bucket that has always been versioned never has."""
    if version_id == NULL:
        return 0
    if not re.fullmatch(r"[0-9a-f]{16}", version_id):
        raise invalid()
    return int(version_id, 16) * _INVERSE % 2**64


def invalid() -> S3Error:
    return S3Error("InvalidArgument", "Invalid version id specified")


def headers(obj: Object | None, name: str = "x-amz-version-id") -> dict[str, str]:
    if not obj or not obj.version_id:
        return {}
    return {name: obj.version_id} | ({"x-amz-delete-marker": "true"} if obj.is_marker else {})
