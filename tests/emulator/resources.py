"""Objects and buckets as the JSON API shows them."""

import struct
import time
from base64 import b64encode
from functools import lru_cache
from typing import Any, Callable
from urllib.parse import quote

from emulator import fields
from emulator.bucket import Bucket
from emulator.fields import Fields
from emulator.folders import Folder, HierarchicalBucket, Rename
from emulator.objects import ATTRIBUTE_TYPES, Object
from emulator.rapid import RapidBucket

Resource = dict[str, Any]

LOCATION = {"location": "US-CENTRAL1", "locationType": "region"}
ZONE = {"locationType": "zone", "customPlacementConfig": {"dataLocations": ["US-CENTRAL1-A"]}}


def base64(data: bytes | None) -> str | None:
    return None if data is None else b64encode(data).decode()


def crc32c(obj: Object) -> str | None:
    return base64(obj.show_crc32c().to_bytes(4, "big"))


def etag(obj: Object) -> str:
    return obj.etag or b64encode(struct.pack(">QI", obj.generation, obj.metageneration)).decode()


@lru_cache(maxsize=1024)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _timestamp(moment: float) -> str:
    return f"{_second(int(moment))}.{int(moment % 1 * 1000):03}Z"


def _path(obj: Object) -> str:
    return f"/storage/v1/b/{obj.bucket}/o/{quote(obj.name, safe='')}"


# Computed one by one, so that a long listing pays only for the fields it asks for.
_COMPUTED: dict[str, Callable[[Object, str], object]] = {
    "kind": lambda obj, _: "storage#object",
    "id": lambda obj, _: f"{obj.bucket}/{obj.name}/{obj.generation}",
    "selfLink": lambda obj, origin: origin + _path(obj),
    "mediaLink": lambda obj, origin:
        f"{origin}/download{_path(obj)}?generation={obj.generation}&alt=media",
    "name": lambda obj, _: obj.name,
    "bucket": lambda obj, _: obj.bucket,
    "generation": lambda obj, _: str(obj.generation),
    "metageneration": lambda obj, _: str(obj.metageneration),
    "size": lambda obj, _: str(obj.shown.size),
    "md5Hash": lambda obj, _: base64(obj.md5()),
    "crc32c": lambda obj, _: crc32c(obj),
    "componentCount": lambda obj, _: obj.component_count,
    "etag": lambda obj, _: etag(obj),
    "timeCreated": lambda obj, _: _timestamp(obj.created),
    "updated": lambda obj, _: _timestamp(obj.updated),
    "timeStorageClassUpdated": lambda obj, _: _timestamp(obj.created),
    "timeFinalized": lambda obj, _:
        None if obj.appendable else _timestamp(obj.finalized or obj.created),
    "retentionExpirationTime": lambda obj, _: obj.retained_until and _timestamp(obj.retained_until),
    "timeDeleted": lambda obj, _: obj.deleted and _timestamp(obj.deleted),
    "softDeleteTime": lambda obj, _: obj.soft_deletion and _timestamp(obj.soft_deletion.began),
    "hardDeleteTime": lambda obj, _: obj.soft_deletion and _timestamp(obj.soft_deletion.ends),
    "restoreToken": lambda obj, _: obj.soft_deletion and obj.soft_deletion.restore_token,
}
_OBJECT_FIELDS = frozenset((
    *_COMPUTED, *ATTRIBUTE_TYPES, "acl", "owner", "contexts", "customerEncryption", "retention"))


def object_renderer(origin: str, wanted: Fields) -> Callable[[Object], Resource]:
    fields.check(wanted, _OBJECT_FIELDS)
    computed = [(key, compute) for key, compute in _COMPUTED.items()
                if fields.keeps_all(wanted) or key in wanted]

    def render(obj: Object) -> Resource:
        if "md5Hash" in wanted:
            obj.md5(insist=True)
        resource = {key: value for key, compute in computed
                    if (value := compute(obj, origin)) is not None}
        resource.update(fields.select(obj.attributes, wanted))
        return resource

    return render


def bucket_resource(bucket: Bucket, origin: str) -> Resource:
    resource: Resource = {
        "kind": "storage#bucket",
        "selfLink": f"{origin}/storage/v1/b/{bucket.name}",
        "id": bucket.name,
        "name": bucket.name,
        "projectNumber": "1",
        "metageneration": "1",
        "storageClass": bucket.storage_class,
        "etag": "CAE=",
        "timeCreated": _timestamp(bucket.created),
        "updated": _timestamp(bucket.created),
        **_json_placement(bucket),
    }
    if bucket.requester_pays:
        resource["billing"] = {"requesterPays": True}
    if bucket.retention:
        resource["retentionPolicy"] = {"retentionPeriod": str(int(bucket.retention)),
                                       "effectiveTime": _timestamp(bucket.created)}
    if bucket.default_event_based_hold:
        resource["defaultEventBasedHold"] = True
    if bucket.versioning:
        resource["versioning"] = {"enabled": True}
    if bucket.soft_delete:
        resource["softDeletePolicy"] = {"retentionDurationSeconds": str(int(bucket.soft_delete)),
                                        "effectiveTime": _timestamp(bucket.created)}
    return resource


def layout_resource(bucket: Bucket) -> Resource:
    return {"kind": "storage#storageLayout", "bucket": bucket.name, **_json_placement(bucket)}


def _json_placement(bucket: Bucket) -> Resource:
    return {key: value for key, value in placement(bucket).items()
            if value != "zone" or bucket.settings.json_shows_zone}


def placement(bucket: Bucket) -> Resource:
    if isinstance(bucket, HierarchicalBucket):
        zone = ZONE if isinstance(bucket, RapidBucket) else {}
        return {**LOCATION, **zone, "hierarchicalNamespace": {"enabled": True}}
    return LOCATION


def folder_resource(bucket: HierarchicalBucket, folder: Folder) -> Resource:
    resource: Resource = {
        "kind": "storage#folder",
        "id": f"{bucket.name}/{folder.name}",
        "bucket": bucket.name,
        "name": folder.name,
        "metageneration": str(folder.metageneration),
        "createTime": _timestamp(folder.created),
        "updateTime": _timestamp(folder.updated),
    }
    if rename := bucket.pending_rename(folder.name):
        resource["pendingRenameInfo"] = {"operationId": rename.id}
    return resource


def operation_resource(bucket: HierarchicalBucket, rename: Rename) -> Resource:
    path = f"projects/_/buckets/{bucket.name}"
    resource: Resource = {"kind": "storage#operation", "name": f"{path}/operations/{rename.id}",
                          "done": rename.done}
    if rename.result:
        resource["response"] = {
            "@type": "type.googleapis.com/google.storage.control.v2.Folder",
            "name": f"{path}/folders/{rename.target}",
            "metageneration": str(rename.result.metageneration),
            "createTime": _timestamp(rename.result.created),
            "updateTime": _timestamp(rename.result.updated),
        }
    elif rename.done:
        resource["error"] = {"code": rename.error, "message": "The rename failed."}
    return resource
