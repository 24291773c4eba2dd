"""An object's attributes and user metadata, to and from headers."""

import re
from base64 import b64encode
from email.errors import HeaderParseError
from email.header import decode_header
from typing import Mapping
from urllib.parse import quote

from emulator.objects import Attributes
from emulator.s3.errors import S3Error

MAX_METADATA_BYTES = 2048
_META = "x-amz-meta-"
_HEADERS = {"contentType": "Content-Type", "cacheControl": "Cache-Control",
            "contentDisposition": "Content-Disposition", "contentLanguage": "Content-Language",
            "contentEncoding": "Content-Encoding", "storageClass": "x-amz-storage-class"}
_STORAGE_CLASSES = ("STANDARD", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR",
                    "REDUCED_REDUNDANCY")
_ENCODED_WORDS = re.compile(r"(=\?[\w-]+\?[BbQq]\?[!->@-~]*\?= *)+")


def from_headers(headers: Mapping[str, str]) -> Attributes:
    found: Attributes = {key: _text(headers.get(name, "")) for key, name in _HEADERS.items()}
    found["contentType"] = found["contentType"] or "binary/octet-stream"
    found["contentEncoding"] = ",".join(coding for coding in found["contentEncoding"].split(",")
                                        if coding.strip() != "aws-chunked").strip()
    found["metadata"] = _metadata(headers)
    if found["storageClass"] not in ("", *_STORAGE_CLASSES):
        raise S3Error("InvalidStorageClass", "The storage class is not valid.")
    return {key: value for key, value in found.items() if value}


def to_headers(attributes: Attributes) -> dict[str, str]:
    headers = {name: _encode(attributes[key]) for key, name in _HEADERS.items()
               if key in attributes and (key, attributes[key]) != ("storageClass", "STANDARD")}
    for key, value in attributes.get("metadata", {}).items():
        headers[_META + quote(key, safe="!#$%&'*+^`|")] = _encode(value)
    return headers


def _metadata(headers: Mapping[str, str]) -> dict[str, str]:
    metadata: dict[str, str] = {}
    for name, raw in headers.items():
        if name.lower().startswith(_META):
            key, value = name.lower().removeprefix(_META), _decode(_text(raw))
            metadata[key] = f"{metadata[key]},{value}" if key in metadata else value
    size = sum(len((key + value).encode()) for key, value in metadata.items())
    if size > MAX_METADATA_BYTES:
        raise S3Error("MetadataTooLarge", "The user metadata is too large.", Size=size,
                      MaxSizeAllowed=MAX_METADATA_BYTES)
    return metadata


def _text(value: str) -> str:
    return value.encode(errors="surrogateescape").decode(errors="replace")


def _decode(value: str) -> str:
    if not _ENCODED_WORDS.fullmatch(value):
        return value
    try:
        return "".join(word.decode(charset or "ascii") for word, charset in decode_header(value))
    except (HeaderParseError, LookupError, ValueError):
        return value


def _encode(value: str) -> str:
    if value.isascii() and value.isprintable():
        return value
    return f"=?UTF-8?B?{b64encode(value.encode()).decode()}?="
