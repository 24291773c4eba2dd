"""The gRPC calls with one reply. Each admits its request, and returns the action to take."""

from typing import Callable

from emulator import messages, resources
from emulator.bucket import Source
from emulator.errors import invalid
from emulator.folders import Folder, HierarchicalBucket, Rename, folder_name, hierarchical
from emulator.messages import BUCKETS, Message, conditions, of_object, pb, split_path
from emulator.rpc import Rpc

Action = Callable[[], Message]


def get_object(rpc: Rpc, request: Message) -> Action:
    bucket = rpc.admit(request.bucket, request.object)
    source = Source(request.object, request.generation, conditions(request))
    return lambda: of_object(bucket.get(source))


def update_object(rpc: Rpc, request: Message) -> Action:
    bucket = rpc.admit(request.object.bucket, request.object.name)
    source = Source(request.object.name, request.object.generation, conditions(request))
    given = messages.json_fields(request.object)
    if not request.update_mask.paths:
        raise invalid("The update_mask is required.")

    def update() -> Message:
        changes, metadata = {}, {}
        for path in request.update_mask.paths:
            if path == "metadata":
                old = bucket.get(source).attributes.get("metadata", {})
                metadata.update(dict.fromkeys(old) | given["metadata"])
            elif (key := path.removeprefix("metadata.")) != path:
                metadata[key] = given["metadata"].get(key)
            elif path in messages.ATTRIBUTES:
                changes[messages.ATTRIBUTES[path]] = given[messages.ATTRIBUTES[path]]
            else:
                raise invalid(f"The update_mask cannot have {path!r}.")
        return of_object(bucket.patch(source, changes | {"metadata": metadata}))

    return update


def move_object(rpc: Rpc, request: Message) -> Action:
    bucket = rpc.admit(request.bucket, request.source_object)
    source = Source(request.source_object, None, conditions(request, "if_source"))
    return lambda: of_object(bucket.move(source, request.destination_object, conditions(request)))


def get_layout(rpc: Rpc, request: Message) -> Action:
    bucket = rpc.admit(request.name.removesuffix("/storageLayout"), request.prefix)
    if not request.name.endswith("/storageLayout"):
        raise invalid(f"Not the name of a storage layout: {request.name!r}")
    placement = resources.placement(bucket)
    places = placement.get("customPlacementConfig", {}).get("dataLocations")
    return lambda: pb.StorageLayout(
        name=request.name, location=placement["location"], location_type=placement["locationType"],
        custom_placement_config=places and {"data_locations": places},
        hierarchical_namespace=placement.get("hierarchicalNamespace"))


def _admit_path(rpc: Rpc, path: str, collection: str) -> tuple[HierarchicalBucket, str]:
    bucket_name, rest = split_path(path)
    found, _, name = rest.partition("/")
    if found != collection:
        raise invalid(f"Not a name among {collection}: {path!r}")
    return hierarchical(rpc.admit(BUCKETS + bucket_name, name)), name


def _of_folder(tree: HierarchicalBucket, folder: Folder) -> Message:
    rename = tree.pending_rename(folder.name)
    pending = pb.PendingRenameInfo(operation=rename.id) if rename else None
    return pb.Folder(name=f"{BUCKETS}{tree.name}/folders/{folder.name}",
                     pending_rename_info=pending,
                     metageneration=folder.metageneration,
                     create_time=messages.timestamp(folder.created),
                     update_time=messages.timestamp(folder.updated))


def _of_rename(tree: HierarchicalBucket, rename: Rename) -> Message:
    operation = pb.Operation(name=f"{BUCKETS}{tree.name}/operations/{rename.id}", done=rename.done)
    if rename.result:
        folder = _of_folder(tree, rename.result)
        operation.response.CopyFrom(messages.pack(folder, "google.storage.control.v2"))
    elif rename.done:
        operation.error.CopyFrom(pb.Status(code=rename.error, message="The rename failed."))
    return operation


def create_folder(rpc: Rpc, request: Message) -> Action:
    tree = hierarchical(rpc.admit(request.parent, request.folder_id))
    name = folder_name(request.folder_id)
    return lambda: _of_folder(tree, tree.create_folder(name, request.recursive))


def get_folder(rpc: Rpc, request: Message) -> Action:
    tree, name = _admit_path(rpc, request.name, "folders")
    return lambda: _of_folder(tree, tree.folder(folder_name(name), conditions(request)))


def delete_folder(rpc: Rpc, request: Message) -> Action:
    tree, name = _admit_path(rpc, request.name, "folders")
    return lambda: tree.delete_folder(folder_name(name), conditions(request))


def list_folders(rpc: Rpc, request: Message) -> Action:
    tree = hierarchical(rpc.admit(request.parent, request.prefix))

    def page() -> Message:
        folders, following = tree.folder_page(request.prefix, request.delimiter,
                                              request.page_token, "", request.page_size)
        return pb.ListFoldersResponse(folders=[_of_folder(tree, folder) for folder in folders],
                                      next_page_token=following)

    return page


def rename_folder(rpc: Rpc, request: Message) -> Action:
    tree, name = _admit_path(rpc, request.name, "folders")
    source, target = folder_name(name), folder_name(request.destination_folder_id)
    tree.require("folders.create", target)
    return lambda: _of_rename(tree, tree.start_rename(source, target, conditions(request)))


def get_operation(rpc: Rpc, request: Message) -> Action:
    tree, name = _admit_path(rpc, request.name, "operations")
    return lambda: _of_rename(tree, tree.poll_rename(name))
