"""The folder calls of the JSON API."""

from emulator import fields, resources
from emulator.bucket import Bucket
from emulator.call import Call, Reply, expect
from emulator.folders import folder_name, hierarchical
from emulator.metadata_api import decode_page_token, encode_page_token, wanted_fields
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
    start = max(start, decode_page_token(call.query.get("pageToken"))[0])
    folders, following = tree.folder_page(prefix, delimiter, start, end, call.integer("pageSize"))
    items = [resources.folder_resource(tree, folder) for folder in folders]
    token = encode_page_token(following, 0)
    document = {"kind": "storage#folders", "items": items, "nextPageToken": token}
    reply = _reply(call, {key: value for key, value in document.items() if value})
    reply.entries = len(items)
    return reply


def rename(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree = hierarchical(bucket)
    tree.require("folders.create", call.target)
    started = tree.start_rename(folder_name(call.name), folder_name(call.target),
                                _conditions(call, "ifSource"))
    return _reply(call, resources.operation_resource(tree, started))


def get_operation(service: Service, bucket: Bucket, call: Call) -> Reply:
    tree = hierarchical(bucket)
    return _reply(call, resources.operation_resource(tree, tree.poll_rename(call.name)))
