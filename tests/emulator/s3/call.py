"""A request of the S3 API, decoded."""

from dataclasses import dataclass, field
from typing import AsyncIterator

from emulator.call import Call
from emulator.content import Content
from emulator.s3.chunked import ChunkReader
from emulator.s3.errors import S3Error

UNSIGNED_CHUNKS = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"


@dataclass
class S3Call(Call):
    """`key` is the one in the URL. `name`, which faults go by, is as in the JSON API."""

    raw_query: str = ""
    key: str = ""
    by_host: bool = False
    source_bucket: str = ""
    source_key: str = ""
    source_version: str | None = None
    trailers: dict[str, str] = field(default_factory=dict)

    @property
    def carries_data(self) -> bool:
        return self.op in ("upload", "multipart_part")

    @property
    def user_project(self) -> str | None:
        return self.headers.get("x-amz-request-payer")

    @property
    def payload_hash(self) -> str:
        return self.headers.get("x-amz-content-sha256", "")

    @property
    def payload(self) -> Content:
        return self.data if self.carries_data else Content.of([self.body])

    def unwrap(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        if self.payload_hash == UNSIGNED_CHUNKS:
            return self._dechunk(body)
        if self.payload_hash.startswith("STREAMING-"):
            raise S3Error("NotImplemented", "The emulator does not take signed chunks.")
        if "Content-Length" not in self.headers:
            raise S3Error("MissingContentLength", "An upload needs a Content-Length header.")
        return body

    async def _dechunk(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        stated = self.headers.get("x-amz-decoded-content-length")
        if stated is None:
            raise S3Error("MissingContentLength", "x-amz-decoded-content-length is missing.")
        reader, size = ChunkReader(body), 0
        async for piece in reader.data():
            size += len(piece)
            yield piece
        self.trailers = await reader.trailers()
        if str(size) != stated:
            raise S3Error("IncompleteBody", f"The chunks hold {size} bytes, not {stated}.")
        if list(self.trailers) != self.headers.get("x-amz-trailer", "").lower().split():
            raise S3Error("MalformedTrailerError", "The trailer is not the one announced.")
