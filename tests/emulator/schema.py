"""The gRPC messages, as `number name [type]` with the type string unless given.

A type that ends in `?` tells zero from absent, and one that ends in `*` is repeated.
"""

STORAGE = {
    "Object": """1 name, 2 bucket, 3 generation int64, 4 metageneration int64, 5 storage_class,
        6 size int64, 7 content_encoding, 8 content_disposition, 9 cache_control,
        11 content_language, 13 content_type, 14 create_time Timestamp,
        16 checksums ObjectChecksums, 17 update_time Timestamp, 22 metadata Entry*,
        36 finalize_time Timestamp""",
    "ChecksummedData": "1 content bytes, 2 crc32c fixed32?",
    "ObjectChecksums": "1 crc32c fixed32?, 2 md5_hash bytes",
    "GetObjectRequest": """1 bucket, 2 object, 3 generation int64, 4 if_generation_match int64?,
        6 if_metageneration_match int64?""",
    "UpdateObjectRequest": """1 object Object, 2 if_generation_match int64?,
        4 if_metageneration_match int64?, 7 update_mask FieldMask""",
    "MoveObjectRequest": """1 bucket, 2 source_object, 3 destination_object,
        4 if_source_generation_match int64?, 6 if_source_metageneration_match int64?,
        8 if_generation_match int64?, 10 if_metageneration_match int64?""",
    "BidiReadObjectRequest": "1 read_object_spec BidiReadObjectSpec, 8 read_ranges ReadRange*",
    "BidiReadObjectSpec": """1 bucket, 2 object, 3 generation int64, 4 if_generation_match int64?,
        6 if_metageneration_match int64?, 13 read_handle BidiReadHandle,
        14 routing_token string?""",
    "ReadRange": "1 read_offset int64, 2 read_length int64, 3 read_id int64",
    "BidiReadObjectResponse": """4 metadata Object, 6 object_data_ranges ObjectRangeData*,
        7 read_handle BidiReadHandle""",
    "ObjectRangeData": """1 checksummed_data ChecksummedData, 2 read_range ReadRange,
        3 range_end bool""",
    "BidiReadHandle": "1 handle bytes",
    "BidiWriteHandle": "1 handle bytes",
    "BidiReadObjectRedirectedError": "1 read_handle BidiReadHandle, 2 routing_token string?",
    "BidiReadObjectError": "1 read_range_errors ReadRangeError*",
    "ReadRangeError": "1 read_id int64, 2 status Status",
    "BidiWriteObjectRequest": """2 write_object_spec WriteObjectSpec,
        11 append_object_spec AppendObjectSpec, 3 write_offset int64,
        4 checksummed_data ChecksummedData, 6 object_checksums ObjectChecksums,
        7 state_lookup bool, 8 flush bool, 9 finish_write bool""",
    "WriteObjectSpec": """1 resource Object, 3 if_generation_match int64?,
        5 if_metageneration_match int64?, 9 appendable bool?""",
    "AppendObjectSpec": """1 bucket, 2 object, 3 generation int64, 4 if_metageneration_match int64?,
        6 routing_token string?, 7 write_handle BidiWriteHandle""",
    "BidiWriteObjectResponse": """1 persisted_size int64?, 2 resource Object,
        3 write_handle BidiWriteHandle, 4 persisted_data_checksums ObjectChecksums""",
    "BidiWriteObjectRedirectedError": """1 routing_token string?, 2 write_handle BidiWriteHandle,
        3 generation int64?""",
}

CONTROL = {
    "GetStorageLayoutRequest": "1 name, 2 prefix",
    "StorageLayout": """1 name, 2 location, 3 location_type, 4 custom_placement_config Placement,
        5 hierarchical_namespace Namespace""",
    "Placement": "1 data_locations string*",
    "Namespace": "1 enabled bool",
    "Folder": "1 name, 3 metageneration int64, 4 create_time Timestamp, 5 update_time Timestamp, "
              "7 pending_rename_info PendingRenameInfo",
    "PendingRenameInfo": "1 operation",
    "CreateFolderRequest": "1 parent, 2 folder Folder, 3 folder_id, 4 recursive bool, 5 request_id",
    "GetFolderRequest": "3 if_metageneration_match int64?, 6 name",
    "DeleteFolderRequest": "3 if_metageneration_match int64?, 5 request_id, 6 name",
    "ListFoldersRequest": "1 parent, 2 page_size int32, 3 page_token, 4 prefix, 8 delimiter",
    "ListFoldersResponse": "1 folders Folder*, 2 next_page_token",
    "RenameFolderRequest": "4 if_metageneration_match int64?, 6 request_id, 7 name, "
                           "8 destination_folder_id",
    "GetOperationRequest": "1 name",
    "Operation": "1 name, 3 done bool, 4 error Status, 5 response Any",
}

COMMON = {
    "Entry": "1 key, 2 value",
    "FieldMask": "1 paths string*",
    "Status": "1 code int32, 2 message, 3 details Any*",
    "Any": "1 type_url, 2 value bytes",
    "Timestamp": "1 seconds int64, 2 nanos int32",
}


def fields_of(definition: str) -> list[tuple[int, str, str]]:
    rows = [(*text.split(), "string") for text in definition.split(",")]
    return [(int(row[0]), row[1], row[2]) for row in rows]
