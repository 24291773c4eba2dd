"""The control API. POST /_emulator/VERB takes a line of JSON arguments, then any object data."""

import asyncio
import inspect
import json
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Iterator

from aiohttp import web

from emulator.bucket import Source
from emulator.content import MIB, Content, Reserve, generate
from emulator.errors import Refusal
from emulator.faults import Fault
from emulator.folders import HierarchicalBucket, folder_name, hierarchical
from emulator.objects import Object, merge_attributes
from emulator.rapid import RapidBucket
from emulator.resources import Resource, object_renderer
from emulator.s3.bucket import S3Bucket
from emulator.service import Service, Traffic

PREFIX = "/_emulator/"


async def serve(service: Service, request: web.BaseRequest) -> web.StreamResponse:
    line, _, data = (await request.content.read()).partition(b"\n")
    verbs = Verbs(service, f"{request.scheme}://{request.host}", data)
    try:
        verb = getattr(verbs, "do_" + request.raw_path.removeprefix(PREFIX))
        result = verb(**json.loads(line or "{}"))
        if inspect.isawaitable(result):
            result = await result
    except (Refusal, AttributeError, KeyError, OSError, TypeError, ValueError, re.error) as error:
        return web.Response(status=400, text=repr(error))
    return web.Response(body=result) if isinstance(result, bytes) else web.json_response(result)


class Verbs:
    """client.py documents each verb."""

    def __init__(self, service: Service, origin: str, data: bytes) -> None:
        self._service = service
        self._resource = object_renderer(origin, {})
        self._data = data

    def _render(self, obj: Object) -> Resource:
        version = {"versionId": obj.version_id, "deleteMarker": obj.is_marker}
        return self._resource(obj) | (version if obj.version_id else {})

    def _insert(self, bucket: str, name: str, content: Content, fields: Resource,
                component_count: int | None = None) -> Object:
        found = self._service.bucket(bucket)
        found.check_name(name)
        attributes = merge_attributes({"contentType": "application/octet-stream"}, fields)
        return found.insert(name, content, attributes, component_count)

    def _live(self, bucket: str, name: str) -> Object:
        return self._service.bucket(bucket).get(Source(name))

    def do_reset(self) -> None:
        self._service.reset()

    def do_configure(self, **settings: Any) -> None:
        self._service.configure(**settings)

    def do_create_bucket(self, **settings: Any) -> None:
        self._service.create_bucket(**settings)

    def do_add_fault(self, **details: Any) -> None:
        self._service.faults.append(Fault(**details))

    def do_clear_faults(self) -> None:
        self._service.faults.clear()

    def do_put(self, bucket: str, name: str, fields: Resource) -> Resource:
        return self._render(self._insert(bucket, name, Content.of([self._data]), fields))

    def do_put_many(self, bucket: str, sizes: dict[str, int]) -> None:
        offset = 0
        for name, size in sizes.items():
            self._insert(bucket, name, Content.of([self._data[offset:offset + size]]), {})
            offset += size

    async def do_put_generated(self, bucket: str, name: str, size: int, seed: int,
                               period: int | None = None) -> Resource:
        content = await asyncio.to_thread(Content.of, generate(period or size, seed))
        if period:
            content = content.repeat_to(size)
        parts = 1 if isinstance(self._service.bucket(bucket), S3Bucket) else None
        return self._render(self._insert(bucket, name, content, {}, parts))

    async def do_reserve(self, size: int) -> None:
        self._service.reserve = await asyncio.to_thread(Reserve, size)

    def do_load(self, bucket: str, folder: str, prefix: str = "") -> None:
        root = Path(folder)
        if prefix and not prefix.endswith("/"):
            prefix += "/"
        found = _walk(root, prefix) if root.is_dir() else [(root.resolve(), prefix + root.name)]
        for path, name in found:
            if path.is_symlink():
                metadata = {"gcsfuse_symlink_target": os.readlink(path)}
                self._insert(bucket, name, Content([]), {"metadata": metadata})
            elif path.is_dir():
                self._insert(bucket, name + "/", Content([]), {})
            else:
                with path.open("rb") as file:
                    self._insert(bucket, name, Content.of(iter(partial(file.read, MIB), b"")), {})

    def do_get(self, bucket: str, name: str) -> bytes:
        return b"".join(self._live(bucket, name).content.chunks())

    def do_stat(self, bucket: str, name: str) -> Resource | None:
        live = self._service.bucket(bucket).objects.get(name)
        return self._render(replace(live, listed=None, stale_crcs=[])) if live else None

    def do_names(self, bucket: str) -> list[str]:
        return self._service.bucket(bucket).names

    def do_versions(self, bucket: str, soft_deleted: bool) -> list[Resource]:
        found = self._service.bucket(bucket)
        return list(map(self._render, found.trash if soft_deleted else found.generations()))

    def do_patch(self, bucket: str, name: str, fields: Resource) -> Resource:
        return self._render(self._service.bucket(bucket).amend(self._live(bucket, name), fields))

    def do_delete(self, bucket: str, name: str) -> None:
        self._service.bucket(bucket).discard(self._live(bucket, name))

    def do_append(self, bucket: str, name: str) -> Resource | None:
        found = self._service.bucket(bucket)
        if not isinstance(found, RapidBucket):
            old = found.objects.get(name)
            content = Content.join([*([old.content] if old else []), Content.of([self._data])])
            return self._render(self._insert(bucket, name, content, old.attributes if old else {}))
        live = found.objects.get(name)
        writer = found.seize(live or found.unfinalize(self._insert(bucket, name, Content([]), {})))
        writer.state.received.write(self._data)
        found.persist(writer, closing=True)
        return self.do_stat(bucket, name)

    def do_finalize(self, bucket: str, name: str) -> Resource:
        found, live = self._service.bucket(bucket), self._live(bucket, name)
        if isinstance(found, RapidBucket) and live.appendable:
            live = found.finalize(found.seize(live))
        return self._render(live)

    def do_age(self, bucket: str, seconds: float) -> None:
        self._service.bucket(bucket).age(seconds)

    def do_uploads(self, bucket: str) -> list[Resource]:
        found = self._service.bucket(bucket)
        return [{"name": upload.key, "id": upload.id, "initiated": upload.initiated,
                 "parts": [upload.parts[number].content.size for number in sorted(upload.parts)]}
                for upload in (found.sorted_uploads() if isinstance(found, S3Bucket) else ())]

    def do_folders(self, bucket: str) -> list[str]:
        found = self._service.bucket(bucket)
        return found.folder_names if isinstance(found, HierarchicalBucket) else []

    def do_create_folder(self, bucket: str, name: str) -> None:
        hierarchical(self._service.bucket(bucket)).insert_folders(folder_name(name))

    def do_delete_folder(self, bucket: str, name: str) -> None:
        tree = hierarchical(self._service.bucket(bucket))
        tree.remove_folder(tree.folder(folder_name(name)).name)

    def do_counters(self) -> dict[str, Any]:
        traffic = self._service.traffic
        return {"requests": traffic.requests, "peak_in_flight": traffic.peak_in_flight,
                "in_flight": +self._service.in_flight, "billed": traffic.billed,
                "bytes_down": traffic.bytes_down, "bytes_up": traffic.bytes_up,
                "ranges": traffic.ranges, "flushes": traffic.flushes,
                "redirects": traffic.redirects}

    def do_requests(self) -> list[dict[str, Any]]:
        return [record | {"headers": list(record["headers"].items())}
                for record in self._service.traffic.log]

    def do_reset_counters(self) -> None:
        self._service.traffic = Traffic()


def _walk(folder: Path, prefix: str) -> Iterator[tuple[Path, str]]:
    """Files, symlinks and empty directories. Other directories are implied by what they hold."""
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink() and any(path.iterdir()):
            yield from _walk(path, f"{prefix}{path.name}/")
        elif path.is_symlink() or path.is_dir() or path.is_file():
            yield path, prefix + path.name
