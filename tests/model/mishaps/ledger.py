"""What each name may hold in the bucket, and what the mount owes to those who changed it."""

from dataclasses import dataclass, field

from harness.bucket import Bucket

from model.tree import digest

Content = bytes | None  # None is a name that does not exist.


def describe(content: Content) -> str:
    return "nothing" if content is None else "{} bytes with CRC {:08x}".format(*digest(content))


@dataclass
class Version:
    content: Content
    # A new file or an append may be stored as far as it has got, from this length on.
    shortest: int | None = None
    # The rest is of the old object, and goes with it if another client replaces that.
    written: list[slice] | None = field(default=None, compare=False)

    def admits(self, found: Content) -> bool:
        if self.shortest is None or found is None or self.content is None:
            return found == self.content
        return len(found) >= self.shortest and self.content.startswith(found)


@dataclass
class Debt:
    """A change that was accepted, and is not yet known to be in the bucket."""

    version: Version
    journaled: bool = False
    # An error has reached someone who asked about it.
    reported: bool = False


@dataclass
class Entry:
    bucket: Bucket
    name: str
    # Oldest first, from the last that is known to have been stored.
    versions: list[Version] = field(default_factory=lambda: [Version(None)])
    debt: Debt | None = None
    # Whether a failure may have left the mount showing any of the versions.
    is_uncertain: bool = False
    has_rival: bool = False

    @property
    def latest(self) -> Content:
        return self.versions[-1].content

    def stored(self) -> Content:
        return self.bucket.get(self.name) if self.bucket.stat(self.name) else None

    def put(self, content: bytes) -> None:
        """As another client."""
        self.bucket.put(self.name, content)
        self.versions = [Version(content)]

    def allow(self, version: Version) -> None:
        if not self.has_rival:
            self.versions.append(version)

    def is_paid(self, found: Content) -> bool:
        """The bucket has what is owed, or something that was written since."""
        assert self.debt
        owed = self.debt.version
        at = next((at for at, version in enumerate(self.versions) if version is owed), None)
        later = [] if at is None else self.versions[at + 1:]
        return found == owed.content or any(version.admits(found) for version in later)

    def check_whole(self, when: str) -> None:
        found = self.stored()
        if any(version.admits(found) for version in self.versions):
            return
        allowed = [describe(version.content) for version in self.versions]
        fault = "came back" if self.versions == [Version(None)] else "was destroyed"
        raise AssertionError(f"{self.name} {fault}: {when} it holds {describe(found)}, "
                             f"and not one of {allowed}")

    def confirm(self, call: str) -> None:
        """`call` has returned 0, which means that the bucket has every change so far."""
        if not self.debt:
            return
        found, owed = self.stored(), self.debt.version
        if not self.is_paid(found):
            assert self.debt.reported, (f"false success: {call} returned 0, and {self.name} holds "
                                        f"{describe(found)}, not {describe(owed.content)}")
        elif not self.has_rival:
            while self.versions[0] is not owed:
                del self.versions[0]
            self.versions[0] = Version(owed.content)
            self.debt = None

    def report(self) -> None:
        if self.debt:
            self.debt.reported = self.is_uncertain = True
