"""What tests may change about the service. README.md describes each setting."""

from dataclasses import dataclass
from typing import Mapping, Sequence

ROLES = ("nobody", "viewer", "creator", "objectUser", "admin")
_CHOICES = {
    "identity": ROLES,
    "elsewhere": ROLES,
    "scope": ("read_only", "read_write", "cloud-platform"),
    "redirects": ("first", "late", "never", "always"),
    "listed_size": ("stuck", "closed", "exact"),
    "writes_after_move": ("fenced", "missing", "follow"),
    "takeover_reply": ("resource", "persisted_size"),
    "s3_addressing": ("both", "path", "virtual"),
}
_S3_IGNORABLE = ("put_if_none_match", "put_if_match", "complete_conditions", "copy_conditions",
                 "copy_source_conditions", "delete_if_match", "checksums")


@dataclass(frozen=True)
class Settings:
    model: str = "none"
    latency_ms: float | None = None
    page_size: int | None = None
    empty_pages: int = 0
    write_rate: float | None = None
    tokens: list[str] | None = None
    idempotency: bool = True
    rewrite_bytes: int | None = None
    missing_fails_condition: bool = False
    seed: int = 0

    identity: str = "objectUser"
    granted_prefix: str = ""
    elsewhere: str = "nobody"
    scope: str = "cloud-platform"
    denies_polls: bool = False
    org_policy_forbids: Sequence[str] = ()

    rename_polls: int = 0
    rename_error: int | None = None
    rename_keeps_generations: bool = False
    folder_lists_itself: bool = False
    late_prefixes: bool = False

    redirects: str = "first"
    listed_size: str = "stuck"
    stale_crc: bool = True
    lagging_hashes: int = 0
    creation_metadata: bool = True
    finalize_changes_generation: bool = False
    finalize_checks_crc: bool = True
    persisted_checksums: bool = True
    persisted_trails: bool = False
    takeover_reply: str = "resource"
    writes_after_move: str = "fenced"
    reads_after_move: bool = True
    reads_see_growth: bool = False
    read_at_end_fails: bool = False
    piece_bytes: int | None = None
    handle_seconds: float | None = None
    idle_seconds: float | None = None
    bad_crc_code: int = 3
    gap_code: int = 11
    fence_code: int = 9
    json_refuses: Sequence[str] = ()
    json_reads_unfinalized: bool = True
    json_refusal_status: int = 400
    json_shows_zone: bool = True

    s3_keys: Mapping[str, str | Sequence[str]] | None = None
    s3_region: str = "us-east-1"
    s3_addressing: str = "both"
    s3_ignores: Sequence[str] = ()
    s3_equal_parts: bool = False
    s3_plain_ids: bool = False
    s3_copy_limit: int = 5 << 30
    clock_skew: float = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} is one of {choices}")
        if not set(self.s3_ignores) <= set(_S3_IGNORABLE):
            raise ValueError(f"s3_ignores is a list out of {_S3_IGNORABLE}")
        for entry in (self.s3_keys or {}).values():
            if not isinstance(entry, str) and not (isinstance(entry, list) and len(entry) == 2):
                raise ValueError("each of s3_keys has a secret, or [secret, session token]")
