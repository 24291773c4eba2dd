"""A hierarchical bucket: folders beside the objects, and renames that take time."""

import secrets
import time
from bisect import bisect_left, insort
from dataclasses import dataclass, field, replace
from typing import Iterator

from emulator.bucket import Bucket, Source
from emulator.content import Content
from emulator.errors import Code, Refusal, invalid, not_found
from emulator.listing import Page, Selection, list_page, names_under
from emulator.objects import Attributes, Conditions, Object, check_name, new_generation

MAX_PART_BYTES = 512
MAX_DEPTH = 50
# A rename goes on whether or not anyone asks about it.
UNPOLLED_RENAME_SECONDS = 2


@dataclass
class Folder:
    name: str
    metageneration: int = 1
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)


@dataclass
class Rename:
    """A long-running operation. `error` is the gRPC code that it will fail with, if any."""

    source: str
    target: str
    polls_left: int
    error: int | None
    id: str = field(default_factory=secrets.token_urlsafe)
    polled: float = field(default_factory=time.monotonic)
    done: bool = False
    result: Folder | None = None

    def covers(self, name: str) -> bool:
        return name.startswith((self.source, self.target))


def parents(name: str) -> Iterator[str]:
    """The folders that hold `name`, innermost first. The object `a/` lies in the folder `a/`."""
    while name := name[:name.rfind("/") + 1]:
        yield name
        name = name[:-1]


def _conflict(message: str, code: int) -> Refusal:
    return Refusal(409, "conflict", message, code)


def _check_path(name: str) -> None:
    check_name(name)
    cut = name.rfind("/") + 1
    if max(len(name[:cut].encode()), len(name[cut:].encode())) > MAX_PART_BYTES:
        raise invalid(f"A folder name and a base name are each limited to {MAX_PART_BYTES} bytes.")
    if name.count("/") > MAX_DEPTH:
        raise invalid(f"Folders are limited to {MAX_DEPTH} levels.")


@dataclass
class HierarchicalBucket(Bucket):
    folders: dict[str, Folder] = field(default_factory=dict, init=False)
    folder_names: list[str] = field(default_factory=list, init=False)
    _all_names: list[str] = field(default_factory=list, init=False)  # of objects and folders
    _renames: dict[str, Rename] = field(default_factory=dict, init=False)
    _pending: list[Rename] = field(default_factory=list, init=False)
    has_restore_tokens = True

    def __post_init__(self) -> None:
        if self.retention or self.default_event_based_hold or self.versioning:
            raise ValueError("a hierarchical bucket has no holds, retention or versioning")

    def page(self, selection: Selection, resume_at: str, limit: int) -> Page:
        if not self.settings.late_prefixes or not selection.delimiter:
            return self._ordered_page(selection, resume_at, limit)
        # Two passes over the names. The first character of `resume_at` says which this is.
        second = resume_at.startswith("2")
        page = self._ordered_page(selection, resume_at[1:], limit)
        if page.resume_at is not None:
            page.resume_at = ("2" if second else "1") + page.resume_at
        elif not second:
            page.resume_at = "2"
        return replace(page, names=[]) if second else replace(page, prefixes=[])

    def _ordered_page(self, selection: Selection, resume_at: str, limit: int) -> Page:
        if not selection.include_folders:
            return super().page(selection, resume_at, limit)
        page = list_page(self._all_names, selection, resume_at, limit)
        if self.settings.folder_lists_itself and selection.prefix in self.folders:
            if selection.prefix in page.names:
                page.prefixes.insert(0, selection.prefix)
        page.names = [name for name in page.names if name in self.objects]
        return page

    def check_write(self, name: str, conditions: Conditions) -> None:
        _check_path(name)
        self._check_not_renaming(name)
        super().check_write(name, conditions)

    def changeable(self, source: Source) -> Object:
        self._check_not_renaming(source.name)
        return super().changeable(source)

    def folder(self, name: str, conditions: Conditions = Conditions()) -> Folder:
        if name not in self.folders:
            raise not_found("The folder does not exist.")
        conditions.check_numbers(0, self.folders[name].metageneration)
        return self.folders[name]

    def folder_page(self, prefix: str, delimiter: str, start: str, end: str,
                    asked: int | None) -> tuple[list[Folder], str | None]:
        """Also returns the name at which the next page starts."""
        if prefix[-1:] not in ("", "/") or delimiter not in ("", "/"):
            raise invalid("The prefix must end in '/', which is also the only delimiter.")
        names = [name for name in names_under(self.folder_names, prefix)
                 if start <= name and (not end or name < end)
                 and (not delimiter or name.count("/", len(prefix)) <= 1)]
        limit = self.page_limit(asked)
        return [self.folders[name] for name in names[:limit]], next(iter(names[limit:]), None)

    def create_folder(self, name: str, recursive: bool) -> Folder:
        self._check_new_folder(name, recursive)
        self.insert_folders(name)
        return self.folders[name]

    def delete_folder(self, name: str, conditions: Conditions) -> None:
        self.folder(name, conditions)
        self._check_not_renaming(name)
        self.remove_folder(name)

    def start_rename(self, source: str, target: str, conditions: Conditions) -> Rename:
        rename = Rename(source, target, self.settings.rename_polls, self.settings.rename_error)
        self.folder(rename.source, conditions)
        self._check_not_renaming(rename.source)
        self._check_new_folder(rename.target, recursive=False)
        if rename.target.startswith(rename.source):
            raise invalid("A folder cannot be renamed into itself.")
        for pending in self._pending:
            if rename.covers(pending.source):
                self._check_not_renaming(pending.source)
        for name in names_under(self._all_names, rename.source):
            _check_path(rename.target + name.removeprefix(rename.source))
        self._renames[rename.id] = rename
        self._pending.append(rename)
        self.catch_up()
        return rename

    def poll_rename(self, operation: str) -> Rename:
        if operation not in self._renames:
            raise not_found("The operation does not exist.")
        rename = self._renames[operation]
        rename.polls_left -= 1
        rename.polled = time.monotonic()
        self.catch_up()
        return rename

    def pending_rename(self, name: str) -> Rename | None:
        return next((rename for rename in self._pending if rename.covers(name)), None)

    def catch_up(self) -> None:
        super().catch_up()
        for rename in list(self._pending):
            if rename.polls_left <= 0 or time.monotonic() > rename.polled + UNPOLLED_RENAME_SECONDS:
                self._pending.remove(rename)
                rename.done = True
                if not rename.error:
                    self._carry_out(rename)

    def _carry_out(self, rename: Rename) -> None:
        names = names_under(self._all_names, rename.source)
        for name in names:
            new_name = rename.target + name.removeprefix(rename.source)
            if folder := self.folders.get(name):
                self.insert_folders(new_name)
                self.folders[new_name].created = folder.created
            if live := self.objects.get(name):
                keeps = self.settings.rename_keeps_generations
                generation = live.generation if keeps else new_generation()
                self.store(replace(live, name=new_name, generation=generation))
                self.remove(name)
        for name in reversed(names):
            if name in self.folders:
                self.remove_folder(name)
        rename.result = self.folders.get(rename.target)

    def _check_new_folder(self, name: str, recursive: bool) -> None:
        _check_path(name)
        self._check_not_renaming(name)
        if name in self.folders:
            raise _conflict("The folder you tried to create already exists.", Code.ALREADY_EXISTS)
        parent = next(parents(name[:-1]), None)
        if parent and not recursive and parent not in self.folders:
            raise _conflict("The parent folder does not exist.", Code.FAILED_PRECONDITION)

    def _check_not_renaming(self, name: str) -> None:
        if self.pending_rename(name):
            raise Refusal(429, "rateLimitExceeded", "A rename of this folder is in progress.")

    # As in Bucket, tests arrange with these.

    def insert(self, name: str, content: Content, attributes: Attributes,
               component_count: int | None = None) -> Object:
        attributes = {key: value for key, value in attributes.items() if not key.endswith("Hold")}
        return super().insert(name, content, attributes, component_count)

    def store(self, made: Object) -> Object:
        self.insert_folders(made.name)
        self._index(made.name)
        return super().store(made)

    def remove(self, name: str) -> None:
        super().remove(name)
        if name not in self.folders:
            del self._all_names[bisect_left(self._all_names, name)]

    def insert_folders(self, path: str) -> None:
        for name in parents(path):
            if name in self.folders:
                break
            self._index(name)
            self.folders[name] = Folder(name)
            insort(self.folder_names, name)

    def remove_folder(self, name: str) -> None:
        index = bisect_left(self._all_names, name)
        following = self._all_names[index + 1:index + 2]
        if name in self.objects or (following and following[0].startswith(name)):
            raise _conflict("The folder you tried to delete is not empty.",
                            Code.FAILED_PRECONDITION)
        del self.folders[name]
        del self._all_names[index]
        del self.folder_names[bisect_left(self.folder_names, name)]

    def _index(self, name: str) -> None:
        if name not in self.objects and name not in self.folders:
            insort(self._all_names, name)


def hierarchical(bucket: Bucket) -> HierarchicalBucket:
    if not isinstance(bucket, HierarchicalBucket):
        raise _conflict("The bucket does not support hierarchical namespace.",
                        Code.FAILED_PRECONDITION)
    return bucket


def folder_name(text: str) -> str:
    if not text:
        raise Refusal(400, "required", "The folder needs a name.")
    return text if text.endswith("/") else text + "/"
