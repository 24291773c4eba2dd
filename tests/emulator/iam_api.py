"""Tells a caller which permissions it holds, going by the ops that the bucket denies."""

from emulator.bucket import Bucket
from emulator.call import Call, Reply
from emulator.errors import invalid
from emulator.service import Service

_OP_OF_PERMISSION = {
    "storage.buckets.get": "bucket",
    "storage.objects.list": "list",
    "storage.objects.get": "read",
    "storage.objects.create": "upload",
    "storage.objects.delete": "delete",
    "storage.objects.update": "patch",
    "storage.objects.move": "move",
    **{f"storage.folders.{verb}": f"folder_{verb}"
       for verb in ("get", "list", "create", "delete", "rename")},
}


def held_permissions(service: Service, bucket: Bucket, call: Call) -> Reply:
    if not call.permissions or not set(call.permissions) <= set(_OP_OF_PERMISSION):
        raise invalid("Invalid permissions.")
    held = [name for name in call.permissions if _OP_OF_PERMISSION[name] not in bucket.deny]
    resource = {"kind": "storage#testIamPermissionsResponse"}
    return Reply.of_json(resource | ({"permissions": held} if held else {}))
