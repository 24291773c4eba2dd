"""Classes for the schema's messages, and the service's state in their terms."""

from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from emulator import schema
from emulator.errors import invalid
from emulator.objects import Conditions, Object

Message = Any

BUCKETS = "projects/_/buckets/"
# The names in the JSON API of an Object's settable strings.
ATTRIBUTES = {"content_type": "contentType", "content_encoding": "contentEncoding",
              "content_disposition": "contentDisposition", "content_language": "contentLanguage",
              "cache_control": "cacheControl"}


def _build(definitions: dict[str, str]) -> SimpleNamespace:
    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="emulator", package="emulator", syntax="proto3")
    for message_name, definition in definitions.items():
        message = file.message_type.add(name=message_name)
        for number, name, marked in schema.fields_of(definition):
            label = types.LABEL_REPEATED if marked.endswith("*") else types.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if (kind := marked.rstrip("?*")) in definitions:
                field.type, field.type_name = types.TYPE_MESSAGE, f".emulator.{kind}"
            else:
                field.type = getattr(types, "TYPE_" + kind.upper())
            if marked.endswith("?"):
                field.oneof_index = len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{name}")
    classes = message_factory.GetMessages([file])
    return SimpleNamespace(**{name: classes[f"emulator.{name}"] for name in definitions})


pb = _build(schema.STORAGE | schema.CONTROL | schema.COMMON)


def optional(message: Message, field: str) -> Any:
    has_field = field in message.DESCRIPTOR.fields_by_name and message.HasField(field)
    return getattr(message, field) if has_field else None


def conditions(message: Message, prefix: str = "if") -> Conditions:
    return Conditions(optional(message, f"{prefix}_generation_match"),
                      optional(message, f"{prefix}_metageneration_match"))


def split_path(path: str) -> tuple[str, str]:
    """A resource name's bucket, and whatever follows that."""
    if not path.startswith(BUCKETS):
        raise invalid(f"A bucket is named {BUCKETS}NAME, not {path!r}.")
    bucket, _, rest = path.removeprefix(BUCKETS).partition("/")
    return bucket, rest


def pack(message: Message, package: str = "google.storage.v2") -> Message:
    return pb.Any(type_url=f"type.googleapis.com/{package}.{message.DESCRIPTOR.name}",
                  value=message.SerializeToString())


def timestamp(moment: float) -> Message:
    return pb.Timestamp(seconds=int(moment), nanos=int(moment % 1 * 1000) * 1_000_000)


def of_object(obj: Object) -> Message:
    """As a stat shows it, so the size of an unfinalized object lags."""
    return pb.Object(
        name=obj.name, bucket=BUCKETS + obj.bucket, generation=obj.generation,
        metageneration=obj.metageneration, storage_class=obj.attributes["storageClass"],
        size=obj.shown.size, checksums={"crc32c": obj.show_crc32c(), "md5_hash": obj.md5()},
        create_time=timestamp(obj.created), update_time=timestamp(obj.patched or obj.created),
        finalize_time=None if obj.appendable else timestamp(obj.finalized or obj.created),
        metadata=[pb.Entry(key=key, value=value)
                  for key, value in obj.attributes.get("metadata", {}).items()],
        **{field: obj.attributes.get(key) for field, key in ATTRIBUTES.items()})


def of_opened_object(obj: Object, stale_crc: bool) -> Message:
    """As the first reply of a stream shows it, with its true size."""
    message = of_object(obj)
    message.size = obj.content.size
    if not stale_crc:
        message.checksums.crc32c = obj.content.crc32c()
    return message


def json_fields(resource: Message) -> dict[str, Any]:
    strings = {key: getattr(resource, field) for field, key in ATTRIBUTES.items()}
    return strings | {"metadata": {entry.key: entry.value for entry in resource.metadata}}
