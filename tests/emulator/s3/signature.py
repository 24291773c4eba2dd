"""Verifies signature version 4, from the request as it arrived."""

import calendar
import hashlib
import hmac
import re
import time
from urllib.parse import quote, unquote_to_bytes

from emulator.s3 import checksums
from emulator.s3.call import UNSIGNED_CHUNKS, S3Call
from emulator.s3.errors import S3Error, wrong_endpoint
from emulator.settings import Settings

MAX_SKEW_SECONDS = 15 * 60
_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 +Credential=(?P<key>[^/]+)/"
    r"(?P<scope>(?P<day>[0-9]{8})/(?P<region>[^/]+)/s3/aws4_request), *"
    r"SignedHeaders=(?P<headers>[^, A-Z]+), *Signature=(?P<signature>[0-9a-f]{64})")


def verify(settings: Settings, call: S3Call, own_region: str | None) -> None:
    """`own_region` is set for a bucket that lies outside the endpoint's region."""
    if settings.s3_keys is None:
        return
    if "Authorization" not in call.headers:
        raise S3Error("AccessDenied", "Access Denied")
    claim = _AUTHORIZATION.fullmatch(call.headers["Authorization"])
    if not claim:
        raise S3Error("AuthorizationHeaderMalformed", "The authorization header is malformed.")
    _check_region(claim["region"], settings.s3_region, own_region)
    secret = _secret(settings, claim["key"], call.headers.get("x-amz-security-token"))
    _check_time(call.headers.get("x-amz-date", ""), claim["day"], time.time() + settings.clock_skew)
    _check_signature(call, claim, secret)
    _check_payload(call)


def _check_region(signed: str, region: str, own_region: str | None) -> None:
    if own_region and signed != own_region:
        raise wrong_endpoint(own_region)
    if not own_region and signed != region:
        raise S3Error("AuthorizationHeaderMalformed",
                      f"The region '{signed}' is wrong; expecting '{region}'",
                      {"x-amz-bucket-region": region}, Region=region)


def _secret(settings: Settings, key: str, token: str | None) -> str:
    entry = (settings.s3_keys or {}).get(key, "")
    secret, wanted_token = (entry, None) if isinstance(entry, str) else entry
    if not secret or (wanted_token and token is None):
        raise S3Error("InvalidAccessKeyId", "The access key is not known.", AWSAccessKeyId=key)
    if token != wanted_token:
        raise S3Error("InvalidToken", "The session token is not valid.")
    return secret


def _check_time(stamp: str, day: str, now: float) -> None:
    try:
        moment = calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))
    except ValueError:
        raise S3Error("AccessDenied", "A signature needs a valid x-amz-date header.") from None
    if not stamp.startswith(day):
        raise S3Error("AuthorizationHeaderMalformed", "The credential is for another day.")
    if abs(moment - now) > MAX_SKEW_SECONDS:
        raise S3Error("RequestTimeTooSkewed", "The request's time is too far from the server's.",
                      RequestTime=stamp,
                      ServerTime=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
                      MaxAllowedSkewMilliseconds=MAX_SKEW_SECONDS * 1000)


def _check_signature(call: S3Call, claim: re.Match[str], secret: str) -> None:
    if not call.payload_hash:
        raise S3Error("InvalidRequest", "The header x-amz-content-sha256 is missing.")
    signed = sorted(claim["headers"].split(";"))
    needed = {name.lower() for name in call.headers if name.lower().startswith("x-amz-")}
    if unsigned := sorted((needed | {"host"}) - set(signed)):
        raise S3Error("AccessDenied", "Some headers are not signed.",
                      HeadersNotSigned=", ".join(unsigned))
    request = _canonical_request(call, signed)
    text = "\n".join(("AWS4-HMAC-SHA256", call.headers["x-amz-date"], claim["scope"],
                      hashlib.sha256(request.encode(errors="surrogateescape")).hexdigest()))
    key = f"AWS4{secret}".encode()
    for step in (*claim["scope"].split("/"), text):
        key = hmac.digest(key, step.encode(), "sha256")
    if key.hex() != claim["signature"]:
        raise S3Error("SignatureDoesNotMatch", "The signature is not the one calculated.",
                      StringToSign=text, CanonicalRequest=request)


def _canonical_request(call: S3Call, signed: list[str]) -> str:
    pairs = (pair.partition("=") for pair in call.raw_query.split("&") if pair)
    query = sorted((_recode(name), _recode(value)) for name, _, value in pairs)
    return "\n".join((call.method, _recode(call.path, "/"), "&".join(map("=".join, query)),
                      *(f"{name}:{_header_value(call, name)}" for name in signed), "",
                      ";".join(signed), call.payload_hash))


def _recode(text: str, safe: str = "") -> str:
    """What counts is the one canonical spelling, not the one that the client sent."""
    return quote(unquote_to_bytes(text.replace("+", " ")), safe=safe)


def _header_value(call: S3Call, name: str) -> str:
    return ",".join(re.sub(r"[ \t]+", " ", value).strip(" ")
                    for header, value in call.headers.items() if header.lower() == name)


def _check_payload(call: S3Call) -> None:
    if call.payload_hash in ("UNSIGNED-PAYLOAD", UNSIGNED_CHUNKS):
        return
    if not re.fullmatch(r"[0-9a-f]{64}", call.payload_hash):
        raise S3Error("InvalidArgument", "x-amz-content-sha256 is not valid.")
    if checksums.digest("SHA256", call.payload).hex() != call.payload_hash:
        raise S3Error("XAmzContentSHA256Mismatch", "The body does not have the SHA-256 given.")
