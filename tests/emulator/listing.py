"""Pages of a listing. A page costs time for its own entries, not for the names it skips."""

from bisect import bisect_left
from dataclasses import dataclass, field

MAX_PAGE = 1000


@dataclass(frozen=True)
class Selection:
    prefix: str = ""
    delimiter: str = ""
    start_offset: str = ""
    end_offset: str = ""
    include_trailing_delimiter: bool = False
    include_folders: bool = False


@dataclass
class Page:
    names: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    resume_at: str | None = None


def list_page(names: list[str], selection: Selection, resume_at: str, limit: int) -> Page:
    """`names` is sorted; the order of code points is also that of UTF-8 bytes.

    A placeholder and its prefix stay on one page, which exceeds `limit` only if that is 1.
    """
    prefix, delimiter = selection.prefix, selection.delimiter
    index = bisect_left(names, max(prefix, selection.start_offset, resume_at))
    end = _skip_prefix(names, prefix, index)
    if selection.end_offset:
        end = min(end, bisect_left(names, selection.end_offset))
    page = Page()
    used = 0
    while index < end:
        name = names[index]
        cut = name.find(delimiter, len(prefix)) if delimiter else -1
        folded = name[:cut + len(delimiter)] if cut >= 0 else None
        is_item = folded is None or (folded == name and selection.include_trailing_delimiter)
        entries = is_item + (folded is not None)
        if used and used + entries > limit:
            page.resume_at = name
            break
        used += entries
        if is_item:
            page.names.append(name)
        if folded is None:
            index += 1
        else:
            page.prefixes.append(folded)
            index = _skip_prefix(names, folded, index)
    return page


def names_under(names: list[str], prefix: str) -> list[str]:
    index = bisect_left(names, prefix)
    return names[index:_skip_prefix(names, prefix, index)]


def _skip_prefix(names: list[str], prefix: str, index: int) -> int:
    """The first index from `index` on whose name does not begin with `prefix`."""
    return bisect_left(names, True, index, key=lambda name: not name.startswith(prefix))
