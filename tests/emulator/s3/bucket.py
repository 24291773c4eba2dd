"""An S3 bucket: objects known by their ETags, and unfinished multipart uploads."""

import itertools
import time
from dataclasses import dataclass, field, replace

from emulator.bucket import Bucket
from emulator.content import Content
from emulator.errors import not_found
from emulator.objects import MAX_NAME_BYTES, UNCONDITIONAL, Attributes, Object
from emulator.s3 import checksums, etags, versions
from emulator.s3.errors import S3Error
from emulator.s3.etags import Guard
from emulator.s3.uploads import MultipartUpload, Piece

_upload_serial = itertools.count()


@dataclass
class S3Bucket(Bucket):
    region: str | None = None  # if that is not the endpoint's
    uploads: dict[str, MultipartUpload] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.soft_delete:
            raise ValueError("an S3 bucket has no soft delete")

    def admit(self, op: str, user_project: str | None, name: str) -> None:
        self.admit_json(op, name)

    def admit_json(self, op: str, name: str) -> None:
        """Cloud Storage's APIs do not see this bucket."""
        raise not_found("The specified bucket does not exist.")

    def now(self) -> float:
        return time.time() + self.settings.clock_skew

    def check_name(self, name: str) -> None:
        if not name:
            raise S3Error("InvalidArgument", "The object needs a key.")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise S3Error("KeyTooLongError", "The key is too long.", MaxSizeAllowed=MAX_NAME_BYTES)

    def find(self, key: str, version: str | None) -> Object:
        found = self._version(key, version)
        if found and not found.is_marker:
            return found
        if version is None or not self.versioning:
            raise S3Error("NoSuchKey", "The specified key does not exist.",
                          versions.headers(found), Key=key)
        if found:
            raise S3Error("MethodNotAllowed", "The version is a delete marker.",
                          versions.headers(found) | {"Allow": "DELETE"})
        raise S3Error("NoSuchVersion", "The specified version does not exist.", Key=key)

    def _version(self, key: str, version: str | None) -> Object | None:
        if not self.versioning:
            if version not in (None, versions.NULL):
                raise versions.invalid()
            return self.objects.get(key)
        if version is None:
            return self.versions.first(key)
        return self.versions.get(key, versions.generation_of(version))

    def put(self, key: str, piece: Piece, attributes: Attributes, guard: Guard) -> Object:
        guard.check(self.objects.get(key), self.settings.missing_fails_condition)
        self.check_write(key, UNCONDITIONAL)
        self.write_rate.spend(self.name, key, "data")
        return self.insert_piece(key, piece, attributes)

    def erase(self, key: str, version: str | None, guard: Guard) -> Object | None:
        """Returns the marker made or the version deleted. A missing key is no error."""
        self.check_name(key)
        found = self._version(key, version)
        guard.check(self.objects.get(key), self.settings.missing_fails_condition)
        if found:
            self._check_removable(found)
            self.write_rate.spend(self.name, key, "data")
        if self.versioning and version is None:
            return self._mark_deleted(key)
        if found:
            self.purge(found)
        return found

    def start_upload(self, key: str, attributes: Attributes, algorithm: str | None,
                     checksum_type: str | None, plain_id: bool) -> MultipartUpload:
        self.check_name(key)
        upload = MultipartUpload(key, attributes, algorithm, checksum_type, self.now(),
                                 next(_upload_serial), plain_id)
        self.uploads[upload.id] = upload
        return upload

    def upload(self, key: str, upload_id: str) -> MultipartUpload:
        upload = self.uploads.get(upload_id)
        if not upload or upload.key != key:
            raise S3Error("NoSuchUpload", "The upload does not exist, or has ended.",
                          UploadId=upload_id)
        return upload

    def sorted_uploads(self) -> list[MultipartUpload]:
        return sorted(self.uploads.values(), key=lambda upload: (upload.key, upload.id))

    # As in Bucket, tests arrange with these.

    def insert(self, name: str, content: Content, attributes: Attributes,
               component_count: int | None = None) -> Object:
        """With a `component_count`, even a small object has an ETag of the multipart form."""
        etag = etags.as_one_part(content) if component_count else etags.without_hashing(content)
        piece = Piece(content, etag, checksums.of_content("CRC32C", content))
        return self.insert_piece(name, piece, attributes)

    def insert_piece(self, key: str, piece: Piece, attributes: Attributes) -> Object:
        return self.store(self._new_version(key, piece, attributes))

    def _new_version(self, key: str, piece: Piece, attributes: Attributes) -> Object:
        generation = versions.new_generation()
        return Object(self.name, key, piece.content,
                      {"storageClass": self.storage_class} | attributes, generation=generation,
                      created=self.now(), retention=self.retention, etag=piece.etag,
                      checksum=piece.checksum,
                      version_id=versions.id_of(generation) if self.versioning else None)

    def _mark_deleted(self, key: str) -> Object:
        if key in self.objects:
            self.remove(key)
        marker = self._new_version(key, Piece(Content([]), "", None), {})
        marker.is_marker, marker.deleted = True, marker.created  # It is never live.
        self.versions.put(marker)
        return marker

    def discard(self, live: Object) -> None:
        if self.versioning:
            self._mark_deleted(live.name)
        else:
            super().discard(live)

    def purge(self, obj: Object) -> None:
        """Unlike in Cloud Storage, the version before becomes live again."""
        super().purge(obj)
        newest = self.versions.first(obj.name)
        if newest and newest.deleted and not newest.is_marker:
            self.store(replace(newest, deleted=None))

    def store(self, made: Object) -> Object:
        if metadata := made.attributes.get("metadata"):
            lowered = {key.lower(): value for key, value in metadata.items()}
            made = replace(made, attributes=made.attributes | {"metadata": lowered})
        return super().store(made)

    def age(self, seconds: float) -> None:
        super().age(seconds)
        for upload in self.uploads.values():
            upload.initiated -= seconds
            upload.arrived = {number: moment - seconds for number, moment in upload.arrived.items()}
