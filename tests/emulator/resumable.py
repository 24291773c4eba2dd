"""The state of a resumable upload, apart from any transport."""

from dataclasses import dataclass, field

from emulator.bucket import Bucket
from emulator.content import Content
from emulator.errors import invalid
from emulator.objects import Attributes, Conditions, Object

GRID = 256 * 1024

# Hashes that a client claims, by algorithm ("crc32c", "md5"), as raw bytes.
Hashes = list[tuple[str, bytes]]


def check_hashes(content: Content, claimed: Hashes) -> None:
    for algorithm, digest in claimed:
        actual = content.md5() if algorithm == "md5" else content.crc32c().to_bytes(4, "big")
        if digest != actual:
            raise invalid(f"Provided {algorithm.upper()} {digest.hex()} doesn't match "
                          f"calculated {algorithm.upper()} {actual.hex()}.")


@dataclass
class Upload:
    """An object on its way in. Nothing shows in the bucket before `commit`."""

    bucket: Bucket
    name: str
    attributes: Attributes
    conditions: Conditions
    hashes: Hashes
    total: int | None = None
    kept: int = 0
    parts: list[Content] = field(default_factory=list)
    result: Object | None = None
    cancelled: bool = False

    def append(self, start: int, chunk: Content, is_last: bool) -> None:
        """Skips what it already has. Of a chunk that is not the last, keeps whole grid steps."""
        assert start <= self.kept
        end = start + chunk.size
        if not is_last:
            end -= end % GRID
        if end > self.kept:
            self.parts.append(chunk.slice(self.kept - start, end - start))
            self.kept = end

    def commit(self, content: Content) -> Object:
        check_hashes(content, self.hashes)
        self.result = self.bucket.write(self.name, content, self.attributes, self.conditions)
        self.parts.clear()
        return self.result
