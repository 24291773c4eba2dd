"""Who may do what: Google's predefined roles, grants on a prefix, and a VM's access scopes."""

from emulator.errors import Refusal
from emulator.settings import Settings

_READING = {"objects.get", "objects.list", "folders.get", "folders.list"}
_CREATING = {"objects.create", "folders.create"}
_CHANGING = {"objects.delete", "objects.move", "objects.update", "objects.restore",
             "folders.delete", "folders.rename"}
_POLLING = {"bucketOperations.get"}
_EVERYTHING = _READING | _CREATING | _CHANGING | _POLLING | {"buckets.get"}

_ROLES: dict[str, set[str]] = {
    "nobody": set(),
    "viewer": _READING,
    "creator": _READING | _CREATING,
    "objectUser": _READING | _CREATING | _CHANGING | _POLLING,
    "admin": _EVERYTHING,
}
_SCOPES = {
    "read_only": _READING | _POLLING | {"buckets.get"},
    "read_write": _EVERYTHING - {"objects.update"},
    "cloud-platform": _EVERYTHING,
}
# What each op needs on the name that it is about. Its handler checks any other name.
PERMISSION_OF_OP = {
    "bucket": "buckets.get",
    "operation": "bucketOperations.get",
    "patch": "objects.update",
    "delete": "objects.delete",
    "move": "objects.move",
    "restore": "objects.restore",
    **dict.fromkeys(("list", "layout"), "objects.list"),
    **dict.fromkeys(("read", "stat", "bidi_read", "rewrite"), "objects.get"),
    **dict.fromkeys(("upload", "resumable_start", "compose", "bidi_write"), "objects.create"),
    **{f"folder_{verb}": f"folders.{verb}"
       for verb in ("get", "list", "create", "delete", "rename")},
}


def is_granted(settings: Settings, permission: str, name: str) -> bool:
    """Whether a role gives `permission` on an object, folder or prefix; "" is the bucket."""
    if permission in _POLLING and settings.denies_polls:
        return False
    return permission in _ROLES[settings.elsewhere] or (
        permission in _ROLES[settings.identity] and name.startswith(settings.granted_prefix))


def require(settings: Settings, permission: str, name: str) -> None:
    if permission not in _SCOPES[settings.scope]:
        raise Refusal(403, "insufficientPermissions", "Provided scope(s) are not authorized")
    if not is_granted(settings, permission, name):
        raise Refusal(403, "forbidden",
                      f"The caller does not have storage.{permission} access to the resource. "
                      f"Permission 'storage.{permission}' denied on resource (or it may not "
                      "exist).")
