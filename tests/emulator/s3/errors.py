"""Refusals, in Amazon's terms."""

from emulator.errors import Refusal

# The first code of each status is the one that a bare status gets.
_CODES = {
    301: ("PermanentRedirect",),
    304: ("NotModified",),
    307: ("TemporaryRedirect",),
    400: ("InvalidArgument", "AuthorizationHeaderMalformed", "BadDigest", "EntityTooLarge",
          "EntityTooSmall", "IncompleteBody", "InvalidDigest", "InvalidPart", "InvalidPartOrder",
          "InvalidRequest", "InvalidStorageClass", "InvalidToken", "InvalidURI", "KeyTooLongError",
          "MalformedTrailerError", "MalformedXML", "MetadataTooLarge", "XAmzContentSHA256Mismatch"),
    403: ("AccessDenied", "InvalidAccessKeyId", "RequestTimeTooSkewed", "SignatureDoesNotMatch"),
    404: ("NoSuchKey", "NoSuchBucket", "NoSuchUpload", "NoSuchVersion"),
    405: ("MethodNotAllowed",),
    408: ("RequestTimeout",),
    409: ("ConditionalRequestConflict",),
    411: ("MissingContentLength",),
    412: ("PreconditionFailed",),
    416: ("InvalidRange",),
    429: ("TooManyRequests",),
    500: ("InternalError",),
    501: ("NotImplemented",),
    503: ("SlowDown",),
}
_STATUSES = {code: status for status, codes in _CODES.items() for code in codes}


class S3Error(Refusal):
    """`reason` is the error's code, and `details` are further elements of its document."""

    def __init__(self, code: str, message: str, headers: dict[str, str] | None = None,
                 status: int | None = None, **details: object) -> None:
        super().__init__(status or _STATUSES[code], code, message)
        self.headers = headers or {}
        self.details = details


def code_of_status(status: int) -> str:
    return _CODES.get(status, _CODES[500])[0]


def translate(refusal: Refusal) -> S3Error:
    """Rules that every kind of bucket shares refuse in Google's terms."""
    if isinstance(refusal, S3Error):
        return refusal
    if refusal.status == 429:
        return S3Error("SlowDown", "Please reduce your request rate.")
    if refusal.status == 403 or refusal.reason == "orgPolicyConstraintFailed":
        return S3Error("AccessDenied", "Access Denied")
    return S3Error(code_of_status(refusal.status), refusal.message)


def wrong_endpoint(region: str) -> S3Error:
    return S3Error("PermanentRedirect", "The bucket must be addressed at another endpoint.",
                   {"x-amz-bucket-region": region})
