"""What the listings of objects, versions and uploads have in common."""

from dataclasses import replace
from urllib.parse import quote_plus

from emulator.call import Reply
from emulator.listing import MAX_PAGE, Selection
from emulator.s3 import documents
from emulator.s3.bucket import S3Bucket
from emulator.s3.call import S3Call
from emulator.s3.errors import S3Error


class Listing:
    """`limit_name` is the parameter that limits a page. A limit of 0 asks for nothing."""

    def __init__(self, bucket: S3Bucket, call: S3Call, limit_name: str) -> None:
        self._encoding = call.query.get("encoding-type")
        if self._encoding not in (None, "url"):
            raise S3Error("InvalidArgument", "Invalid Encoding Method specified in Request")
        asked = call.integer(limit_name)
        self.asked = MAX_PAGE if asked is None else asked
        self.limit = self.asked and bucket.page_limit(self.asked)
        self.selection = Selection(call.query.get("prefix", ""), call.query.get("delimiter", ""))

    def encode(self, key: str | None) -> str | None:
        return quote_plus(key, safe="/") if key and self._encoding else key

    def after(self, marker: str) -> Selection:
        """A common prefix that does not itself sort after the marker is left out whole."""
        prefix, delimiter = self.selection.prefix, self.selection.delimiter
        cut = marker.find(delimiter, len(prefix)) if delimiter and marker.startswith(prefix) else -1
        if cut < 0:
            return replace(self.selection, start_offset=marker and marker + "\0")
        last = marker[:cut + len(delimiter)] + chr(0x10FFFF) * 256  # the longest key's worth
        return replace(self.selection, start_offset=last)

    def reply(self, root: str, elements: documents.Elements, entries: list[documents.Entry],
              prefixes: list[str]) -> Reply:
        shared = {"Prefix": self.encode(self.selection.prefix),
                  "Delimiter": self.encode(self.selection.delimiter or None),
                  "EncodingType": self._encoding}
        folded = [("CommonPrefixes", {"Prefix": self.encode(prefix)}) for prefix in prefixes]
        reply = documents.reply(root, {**elements, **shared}, [*entries, *folded])
        reply.entries = len(entries) + len(prefixes)
        return reply
