"""The folder calls of the JSON API."""

from emulator import fields, resources
from emulator.bucket import Bucket
from emulator.call import Call, Reply, expect
from emulator.errors import invalid
from emulator.folders import Rename, folder_name, hierarchical
from emulator.listing import names_under
from emulator.metadata_api import MAX_PAGE, decode_page_token, encode_page_token, wanted_fields
from emulator.objects import Conditions
from emulator.resources import Resource
from emulator.service import Service


def _reply(call: Call, resource: Resource) -> Reply:
    return Reply.of_json(fields.select(resource, wanted_fields(call)))


def _conditions(call: Call, prefix: str = "if") -> Conditions:
    return Conditions(metageneration_match=call.integer(prefix + "MetagenerationMatch"),
                      metageneration_not_match=call.integer(prefix + "MetagenerationNotMatch"))


def get(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree = hierarchical(bucket)
    folder = tree.folder(folder_name(call.name), _conditions(call))
    return _reply(call, resources.folder_resource(tree, folder))


def create(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree = hierarchical(bucket)
    name = folder_name(expect(str, "name", call.json().get("name")))
    folder = tree.create_folder(name, call.boolean("recursive"))
    return _reply(call, resources.folder_resource(tree, folder))


def delete(service: Service, bucket: Bucket, call: Call) -> Reply:
    hierarchical(bucket).delete_folder(folder_name(call.name), _conditions(call))
    return Reply(204)


def list_folders(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree = hierarchical(bucket)
    prefix, delimiter, start, end = (
        call.query.get(key, "") for key in ("prefix", "delimiter", "startOffset", "endOffset"))
    if prefix[-1:] not in ("", "/") or delimiter not in ("", "/"):
        raise invalid("The prefix must end in '/', which is also the only delimiter.")
    start = max(start, decode_page_token(call.query.get("pageToken"))[0])
    names = [name for name in names_under(tree.folder_names, prefix)
             if start <= name and (not end or name < end)
             and (not delimiter or name.count("/", len(prefix)) <= 1)]
    limit = min(call.integer("pageSize") or MAX_PAGE, service.settings.page_size or MAX_PAGE,
                MAX_PAGE)
    items = [resources.folder_resource(tree, tree.folders[name]) for name in names[:limit]]
    token = encode_page_token(names[limit], 0) if len(names) > limit else None
    document = {"kind": "storage#folders", "items": items, "nextPageToken": token}
    reply = _reply(call, {key: value for key, value in document.items() if value})
    reply.entries = len(items)
    return reply


def rename(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree, settings = hierarchical(bucket), service.settings
    started = Rename(folder_name(call.name), folder_name(call.target), settings.rename_polls,
                     settings.rename_error, settings.rename_keeps_generations)
    tree.start_rename(started, _conditions(call, "ifSource"))
    return _reply(call, resources.operation_resource(tree, started))


def get_operation(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree = hierarchical(bucket)
    return _reply(call, resources.operation_resource(tree, tree.poll_rename(call.name)))
