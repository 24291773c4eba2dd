"""Tells a caller which permissions it holds on the whole bucket. Scopes play no part in that."""

from emulator import access
from emulator.bucket import Bucket
from emulator.call import Call, Reply
from emulator.errors import invalid
from emulator.service import Service

# For `deny`, a permission goes with the first op that needs it.
_OP_OF_PERMISSION = {f"storage.{permission}": op
                     for op, permission in reversed(access.PERMISSION_OF_OP.items())}


def _holds(bucket: Bucket, permission: str) -> bool:
    return (_OP_OF_PERMISSION[permission] not in bucket.deny
            and access.is_granted(bucket.settings, permission.removeprefix("storage."), ""))


def held_permissions(service: Service, bucket: Bucket, call: Call) -> Reply:
    if not call.permissions or not set(call.permissions) <= set(_OP_OF_PERMISSION):
        raise invalid("Invalid permissions.")
    held = [name for name in call.permissions if _holds(bucket, name)]
    resource = {"kind": "storage#testIamPermissionsResponse"}
    return Reply.of_json(resource | ({"permissions": held} if held else {}))
