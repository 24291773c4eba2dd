"""One bucket of an emulator, seen from outside any mount."""

from functools import partial
from typing import Any

from emulator.client import Emulator


class Bucket:
    """Creates the bucket. Its helpers are the emulator's, without the bucket argument."""

    def __init__(self, emulator: Emulator, name: str, kind: str = "flat", **settings: Any) -> None:
        emulator.create_bucket(name, kind=kind, **settings)
        self.name = name
        self.kind = kind
        self.upload_op = "bidi_write" if kind == "rapid" else "upload"
        self.put = partial(emulator.put, name)
        self.put_many = partial(emulator.put_many, name)
        self.put_generated = partial(emulator.put_generated, name)
        self.load = partial(emulator.load, name)
        self.get = partial(emulator.get, name)
        self.stat = partial(emulator.stat, name)
        self.names = partial(emulator.names, name)
        self.versions = partial(emulator.versions, name)
        self.patch = partial(emulator.patch, name)
        self.delete = partial(emulator.delete, name)
        self.folders = partial(emulator.folders, name)
        self.create_folder = partial(emulator.create_folder, name)
        self.delete_folder = partial(emulator.delete_folder, name)
        self.append = partial(emulator.append, name)
        self.finalize = partial(emulator.finalize, name)
        self.age = partial(emulator.age, name)
        self.uploads = partial(emulator.uploads, name)
