"""The XML of requests and replies."""

import time
from typing import Iterable, Mapping
from xml.etree import ElementTree

from emulator.call import Reply
from emulator.s3.errors import S3Error

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
CONTENT_TYPE = {"Content-Type": "application/xml"}
_NAMESPACE = "http://s3.amazonaws.com/doc/2006-03-01/"
# XML 1.0 has no way to write most control characters. Amazon sends references all the same.
_ESCAPES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;", ord('"'): "&quot;",
            **{code: f"&#x{code:x};" for code in range(32) if chr(code) not in "\t\n"}}

Elements = Mapping[str, object]
Entry = tuple[str, Elements]


def timestamp(moment: float) -> str:
    """Whole seconds, as Amazon keeps them."""
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(moment))


def _content(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{_content(inner)}</{name}>"
                       for name, inner in value.items() if inner is not None)
    return str(value).lower() if isinstance(value, bool) else str(value).translate(_ESCAPES)


def reply(root: str, content: Elements | str, entries: Iterable[Entry] = (),
          headers: Mapping[str, str] | None = None) -> Reply:
    """Elements that are None are left out. `entries` follow the rest, and may repeat a name."""
    listed = [_content({name: entry}) for name, entry in entries]
    text = f'<{root} xmlns="{_NAMESPACE}">{_content(content)}{"".join(listed)}</{root}>'
    return Reply(200, {**CONTENT_TYPE, **(headers or {})}, (DECLARATION + text).encode())


def error_reply(error: S3Error, padding: str = "") -> Reply:
    elements: dict[str, object] = {"Code": error.reason, "Message": error.message}
    text = _content({"Error": elements | error.details})
    body = (DECLARATION + padding + text).encode(errors="backslashreplace")
    return Reply(error.status, CONTENT_TYPE | error.headers, body)


def malformed() -> S3Error:
    return S3Error("MalformedXML", "The XML is not well formed, or does not fit the schema.")


def parse(body: bytes, root: str) -> ElementTree.Element:
    try:
        document = ElementTree.fromstring(body)
    except (ElementTree.ParseError, LookupError, ValueError):
        raise malformed() from None
    for element in document.iter():
        element.tag = element.tag.removeprefix(f"{{{_NAMESPACE}}}")
    if document.tag != root:
        raise malformed()
    return document


def records(document: ElementTree.Element, name: str, *required: str) -> list[dict[str, str]]:
    """The children of each element called `name`, of which there must be at least one."""
    found = [{child.tag: child.text or "" for child in element}
             for element in document.findall(name)]
    if not found or not all(record.get(key) for record in found for key in required):
        raise malformed()
    return found
