"""Content-MD5 and the x-amz-checksum headers."""

import hashlib
import zlib
from base64 import b64decode, b64encode
from functools import reduce

from emulator.content import Content
from emulator.objects import Checksum
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error
from emulator.settings import Settings

_DIGEST_BYTES = {"CRC32": 4, "CRC32C": 4, "SHA1": 20, "SHA256": 32}
_PREFIX = "x-amz-checksum-"


def digest(algorithm: str, content: Content) -> bytes:
    if algorithm == "CRC32C":
        return content.crc32c().to_bytes(4, "big")
    if algorithm == "CRC32":
        crc = reduce(lambda so_far, chunk: zlib.crc32(chunk, so_far), content.chunks(), 0)
        return crc.to_bytes(4, "big")
    state = hashlib.new(algorithm.lower())
    for chunk in content.chunks():
        state.update(chunk)
    return state.digest()


def of_content(algorithm: str, content: Content) -> Checksum:
    return Checksum(algorithm, b64encode(digest(algorithm, content)).decode())


def of_parts(algorithm: str, parts: list[Checksum]) -> Checksum:
    joined = of_content(algorithm, Content.of(b64decode(part.value) for part in parts))
    return Checksum(algorithm, f"{joined.value}-{len(parts)}", "COMPOSITE")


def headers(checksum: Checksum | None, with_type: bool = True) -> dict[str, str]:
    if not checksum:
        return {}
    value = {_PREFIX + checksum.algorithm.lower(): checksum.value}
    return value | {_PREFIX + "type": checksum.type} if with_type else value


def elements(checksum: Checksum | None, with_type: bool = True) -> dict[str, str]:
    if not checksum:
        return {}
    value = {f"Checksum{checksum.algorithm}": checksum.value}
    return value | {"ChecksumType": checksum.type} if with_type else value


def _known(algorithm: str) -> str:
    if algorithm.upper() not in _DIGEST_BYTES:
        raise S3Error("NotImplemented", f"The emulator has no checksum called {algorithm}.")
    return algorithm.upper()


def asked_algorithm(settings: Settings, call: S3Call) -> str | None:
    asked = call.headers.get(_PREFIX + "algorithm")
    return _known(asked) if asked and "checksums" not in settings.s3_ignores else None


def claimed(settings: Settings, call: S3Call) -> Checksum | None:
    if "checksums" in settings.s3_ignores:
        return None
    claims = [(name.lower().removeprefix(_PREFIX), value)
              for name, value in (*call.headers.items(), *call.trailers.items())
              if name.lower().startswith(_PREFIX)]
    found = [Checksum(_known(name), value) for name, value in claims
             if name not in ("algorithm", "mode", "type")]
    if len(found) > 1:
        raise S3Error("InvalidRequest", "A request takes a single x-amz-checksum header.")
    return found[0] if found else None


def verify_payload(settings: Settings, call: S3Call) -> Checksum | None:
    """Returns the checksum that came with the body, if any did."""
    if (md5 := call.headers.get("Content-MD5")) is not None:
        if _decode(md5, 16, "InvalidDigest") != call.payload.md5():
            raise S3Error("BadDigest", "The Content-MD5 does not match what was received.")
    if claim := claimed(settings, call):
        stated = _decode(claim.value, _DIGEST_BYTES[claim.algorithm], "InvalidRequest")
        if stated != digest(claim.algorithm, call.payload):
            raise mismatch(claim)
    return claim


def mismatch(claim: Checksum) -> S3Error:
    return S3Error("BadDigest", f"The {claim.algorithm} does not match what was received.")


def _decode(text: str, size: int, code: str) -> bytes:
    try:
        decoded = b64decode(text, validate=True)
    except ValueError:
        decoded = b""
    if len(decoded) != size:
        raise S3Error(code, f"Not {size} bytes in base64: {text!r}")
    return decoded
