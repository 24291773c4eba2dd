"""The `fields` parameter: which parts of a resource a reply keeps."""

import re
from functools import lru_cache
from typing import Any

from emulator.errors import Refusal

# Maps a key to the selection within its value. An empty selection keeps everything.
Fields = dict[str, "Fields"]


@lru_cache(maxsize=256)
def parse(text: str) -> Fields:
    """Reads `a,b/c,d(e,f)`. The result is shared: do not change it."""
    if not text:
        return {}
    tokens = re.findall(r"[,/()]|[^,/()\s]+", text)[::-1]
    fields: Fields = {}
    try:
        _parse_list(tokens, fields)
        if tokens:
            raise ValueError
    except (ValueError, IndexError, RecursionError):
        raise bad_selection(text) from None
    return fields


def bad_selection(text: str) -> Refusal:
    return Refusal(400, "invalidParameter", f"Invalid field selection {text}")


def _parse_list(tokens: list[str], into: Fields) -> None:
    _parse_path(tokens, into)
    while _take(tokens, ","):
        _parse_path(tokens, into)


def _parse_path(tokens: list[str], into: Fields) -> None:
    key = tokens.pop()
    if key in ",/()":
        raise ValueError
    inner = into.setdefault(key, {})
    if _take(tokens, "/"):
        _parse_path(tokens, inner)
    elif _take(tokens, "("):
        _parse_list(tokens, inner)
        if not _take(tokens, ")"):
            raise ValueError
    else:
        inner["*"] = {}


def _take(tokens: list[str], token: str) -> bool:
    return bool(tokens and tokens[-1] == token and tokens.pop())


def keeps_all(fields: Fields) -> bool:
    return not fields or "*" in fields


def check(fields: Fields, known: frozenset[str]) -> None:
    for key in fields.keys() - known - {"*"}:
        raise bad_selection(key)


def select(value: Any, fields: Fields) -> Any:
    if keeps_all(fields):
        return value
    if isinstance(value, list):
        return [select(item, fields) for item in value]
    if isinstance(value, dict):
        return {key: select(inner, fields[key]) for key, inner in value.items() if key in fields}
    return value
