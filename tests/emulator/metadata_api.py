"""The calls of the JSON API that carry no object data."""

import json
import re
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any, Callable

from emulator import fields, resources
from emulator.bucket import Bucket, Source
from emulator.call import Call, Reply, expect, parse_integer
from emulator.errors import Refusal, invalid
from emulator.folders import HierarchicalBucket
from emulator.history import History
from emulator.listing import Page, Selection
from emulator.objects import Attributes, Conditions, Object, merge_attributes
from emulator.service import Service

IDEMPOTENCY_SECONDS = 60
_LIST_FIELDS = frozenset(("kind", "nextPageToken", "prefixes", "items"))
_REWRITE_FIELDS = frozenset(
    ("kind", "totalBytesRewritten", "objectSize", "done", "rewriteToken", "resource"))


def wanted_fields(call: Call) -> fields.Fields:
    return fields.parse(call.query.get("fields", ""))


def act(service: Service, call: Call, action: Callable[[], Object | None],
        idempotent: bool = False) -> Reply:
    """Replies with the object that `action` gives. If `idempotent`, a repeat gets the first."""
    render = resources.object_renderer(call.origin, wanted_fields(call))
    token = call.headers.get("X-Goog-Gcs-Idempotency-Token")
    if idempotent and token and service.settings.idempotency:
        result = _first_result(service, (token, call.op, call.bucket, call.name), action)
    else:
        result = action()
    return Reply.of_json(render(result)) if result else Reply(204)


def _first_result(service: Service, key: tuple[str, ...],
                  action: Callable[[], Object | None]) -> Object | None:
    results, now = service.first_results, time.monotonic()
    while results and results[oldest := next(iter(results))][0] < now:
        del results[oldest]
    if key not in results:
        results[key] = (now + IDEMPOTENCY_SECONDS, action())
    return results[key][1]


def new_attributes(call: Call, resource: dict[str, Any], key: str = "kmsKeyName") -> Attributes:
    return merge_attributes({"kmsKeyName": call.query[key]} if call.query.get(key) else {},
                            resource)


def stat(service: Service, bucket: Bucket, call: Call) -> Reply:
    if call.boolean("softDeleted"):
        return act(service, call, lambda: bucket.soft_deleted(
            call.name, call.integer("generation"), call.query.get("restoreToken")))
    return act(service, call, lambda: bucket.get(call.subject()))


def restore(service: Service, bucket: Bucket, call: Call) -> Reply:
    return act(service, call, lambda: bucket.restore(
        call.name, call.integer("generation"), call.query.get("restoreToken"), call.conditions()))


def patch(service: Service, bucket: Bucket, call: Call) -> Reply:
    return act(service, call, lambda: bucket.patch(call.subject(), call.json()), idempotent=True)


def delete(service: Service, bucket: Bucket, call: Call) -> Reply:
    return act(service, call, lambda: bucket.delete(call.subject()), idempotent=True)


def move(service: Service, bucket: Bucket, call: Call) -> Reply:
    return act(service, call, lambda: bucket.move(call.source(), call.target, call.conditions()),
               idempotent=True)


def compose(service: Service, bucket: Bucket, call: Call) -> Reply:
    body = call.json()
    listed = expect(list, "sourceObjects", body.get("sourceObjects")) or []
    sources = [_compose_source(expect(dict, "sourceObjects", entry) or {}) for entry in listed]
    attributes = new_attributes(call, expect(dict, "destination", body.get("destination")) or {})
    delete_sources = bool(expect(bool, "deleteSourceObjects", body.get("deleteSourceObjects")))
    if delete_sources and "delete" in bucket.deny:
        raise Refusal(403, "forbidden", "The caller does not have permission to delete.")
    return act(service, call, lambda: bucket.compose(
        sources, call.name, attributes, call.conditions(), delete_sources))


def _compose_source(entry: dict[str, Any]) -> Source:
    name = expect(str, "a source's name", entry.get("name"))
    if not name:
        raise Refusal(400, "required", "Each source component needs a name.")
    conditions = expect(dict, "objectPreconditions", entry.get("objectPreconditions")) or {}
    match = parse_integer("ifGenerationMatch", conditions.get("ifGenerationMatch"))
    return Source(name, parse_integer("generation", entry.get("generation")), Conditions(match))


def rewrite(service: Service, bucket: Bucket, call: Call) -> Reply:
    source = bucket.get(call.source())
    target = service.bucket(call.target_bucket)
    target.admit_op(call.op, call.user_project)
    target.admit_json(call.op, call.target)
    target.check_write(call.target, call.conditions())
    attributes = new_attributes(call, call.json() or source.attributes, "destinationKmsKeyName")

    def copy() -> Object:
        return target.write(call.target, source.content, attributes, call.conditions(),
                            source.component_count)

    if "/copyTo/b/" in call.path:
        return act(service, call, copy)
    wanted = wanted_fields(call)
    fields.check(wanted, _REWRITE_FIELDS)
    render = resources.object_renderer(call.origin, wanted.get("resource", {}))
    copied, token = _advance_rewrite(service, call, source)
    progress = {"kind": "storage#rewriteResponse", "totalBytesRewritten": str(copied),
                "objectSize": str(source.content.size), "done": token is None}
    if token:
        progress["rewriteToken"] = token
    else:
        progress["resource"] = render(copy())
    return Reply.of_json(fields.select(progress, wanted))


def _advance_rewrite(service: Service, call: Call, source: Object) -> tuple[int, str | None]:
    """Returns the bytes copied so far and, unless that is all of them, the token to go on with."""
    job = (source.generation, call.target_bucket, call.target)
    copied = 0
    if token := call.query.get("rewriteToken"):
        if token not in service.rewrites:
            raise Refusal(410, "gone", "The rewrite token is not valid or has expired.")
        begun, copied = service.rewrites[token]
        if begun != job:
            raise invalid("The rewrite token belongs to another request.")
    step = call.integer("maxBytesRewrittenPerCall")
    if step and step % (1 << 20):
        raise invalid("maxBytesRewrittenPerCall must be a multiple of 1048576.")
    copied += step or service.settings.rewrite_bytes or source.content.size
    if copied >= source.content.size:
        return source.content.size, None
    token = secrets.token_urlsafe()
    service.rewrites[token] = (job, copied)
    return copied, token


def list_objects(service: Service, bucket: Bucket, call: Call) -> Reply:
    wanted = wanted_fields(call)
    fields.check(wanted, _LIST_FIELDS)
    render = resources.object_renderer(call.origin, wanted.get("items", {}))
    selection = _selection(call)
    limit = bucket.page_limit(call.integer("maxResults"))
    resume_at, empty_pages = decode_page_token(call.query.get("pageToken"))
    history = _history(bucket, call)
    if empty_pages < service.settings.empty_pages:
        page, empty_pages = Page(resume_at=resume_at), empty_pages + 1
        items: list[Object] = []
    elif history:
        (page, items), empty_pages = _history_page(history, selection, resume_at, limit), 0
    else:
        page, empty_pages = bucket.page(selection, resume_at, limit), 0
        items = [bucket.objects[name] for name in page.names]
    document = {
        "kind": "storage#objects",
        "nextPageToken": encode_page_token(page.resume_at, empty_pages),
        "prefixes": page.prefixes,
        "items": [render(item) for item in items],
    }
    reply = Reply.of_json({key: value for key, value in document.items()
                           if value and (fields.keeps_all(wanted) or key in wanted)})
    reply.entries = len(items) + len(page.prefixes)
    if selection.include_trailing_delimiter and isinstance(bucket, HierarchicalBucket):
        reply.folders = len(page.prefixes)
    return reply


def _history(bucket: Bucket, call: Call) -> History | None:
    """What to list, unless that is just the live objects."""
    if not call.boolean("softDeleted"):
        return bucket.versions if call.boolean("versions") and bucket.versioning else None
    if call.boolean("versions"):
        raise invalid("versions and softDeleted cannot both be set.")
    bucket.check_soft_delete()
    return bucket.trash


def _history_page(history: History, selection: Selection, resume_at: str,
                  limit: int) -> tuple[Page, list[Object]]:
    generation, _, name = resume_at.partition(":")
    if not re.fullmatch(r"[0-9]{0,19}", generation):
        raise invalid("Invalid page token.")
    page = history.page(selection, (name, int(generation or 0)), limit)
    following = f"{page.resume_at[1]}:{page.resume_at[0]}" if page.resume_at else None
    return Page(prefixes=page.prefixes, resume_at=following), page.objects


def _selection(call: Call) -> Selection:
    prefix, delimiter, start, end = (
        call.query.get(key, "") for key in ("prefix", "delimiter", "startOffset", "endOffset"))
    if call.boolean("includeFoldersAsPrefixes") and delimiter != "/":
        raise invalid("includeFoldersAsPrefixes needs the delimiter '/'.")
    if call.query.get("matchGlob"):
        raise invalid("The emulator has no matchGlob.")
    return Selection(prefix, delimiter, start, end, call.boolean("includeTrailingDelimiter"),
                     call.boolean("includeFoldersAsPrefixes"))


def encode_page_token(resume_at: str | None, empty_pages: int) -> str | None:
    if resume_at is None:
        return None
    return urlsafe_b64encode(json.dumps([resume_at, empty_pages]).encode()).decode()


def decode_page_token(token: str | None) -> tuple[str, int]:
    if not token:
        return "", 0
    try:
        resume_at, empty_pages = json.loads(urlsafe_b64decode(token))
        return str(resume_at), int(empty_pages)
    except (ValueError, TypeError):
        raise invalid("Invalid page token.") from None


def get_bucket(service: Service, bucket: Bucket, call: Call) -> Reply:
    resource = resources.bucket_resource(bucket, call.origin)
    return Reply.of_json(fields.select(resource, wanted_fields(call)))


def get_layout(service: Service, bucket: Bucket, call: Call) -> Reply:
    return Reply.of_json(fields.select(resources.layout_resource(bucket), wanted_fields(call)))
