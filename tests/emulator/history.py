"""Several generations of each name. A page costs time for its own entries only."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Iterator

from emulator.listing import Page, Selection, list_page
from emulator.objects import Object

# A name and a generation. A prefix comes after every generation of its placeholder.
Position = tuple[str, int]
_OF_PREFIX = 2**63
_generation = attrgetter("generation")


@dataclass
class VersionPage:
    objects: list[Object] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    resume_at: Position | None = None


class History:
    """Ordered by name, then by rising generation."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._versions: dict[str, list[Object]] = {}

    def __iter__(self) -> Iterator[Object]:
        return (obj for name in self._names for obj in self._versions[name])

    def first(self, name: str) -> Object | None:
        return self._versions[name][0] if name in self._versions else None

    def get(self, name: str, generation: int) -> Object | None:
        versions = self._versions.get(name, [])
        index = bisect_left(versions, generation, key=_generation)
        return next((obj for obj in versions[index:index + 1] if obj.generation == generation),
                    None)

    def put(self, obj: Object) -> None:
        """Replaces any earlier state of the same generation."""
        if obj.name not in self._versions:
            insort(self._names, obj.name)
        versions = self._versions.setdefault(obj.name, [])
        index = bisect_left(versions, obj.generation, key=_generation)
        versions[index:index + bool(self.get(obj.name, obj.generation))] = [obj]

    def drop(self, obj: Object) -> None:
        versions = self._versions[obj.name]
        del versions[bisect_left(versions, obj.generation, key=_generation)]
        if not versions:
            del self._versions[obj.name]
            del self._names[bisect_left(self._names, obj.name)]

    def page(self, selection: Selection, start: Position, limit: int) -> VersionPage:
        # Two more, since the first name may have nothing left but still take two places.
        names = list_page(self._names, selection, start[0], limit + 2)
        page = VersionPage(resume_at=None if names.resume_at is None else (names.resume_at, 0))
        for count, (position, obj) in enumerate(self._entries(names, start)):
            if count == limit:
                page.resume_at = position
                break
            if obj:
                page.objects.append(obj)
            else:
                page.prefixes.append(position[0])
        return page

    def _entries(self, page: Page, start: Position) -> Iterator[tuple[Position, Object | None]]:
        for name, rank in sorted([*((name, 0) for name in page.names),
                                  *((prefix, _OF_PREFIX) for prefix in page.prefixes)]):
            if rank == _OF_PREFIX:
                yield (name, rank), None
                continue
            versions = self._versions[name]
            first = bisect_left(versions, start[1], key=_generation) if name == start[0] else 0
            for index in range(first, len(versions)):
                yield (name, versions[index].generation), versions[index]
