"""Refusals, in the service's own terms."""

from enum import IntEnum


class Code(IntEnum):
    """The gRPC codes that the emulator uses."""

    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


_CODES = {304: Code.FAILED_PRECONDITION, 400: Code.INVALID_ARGUMENT, 401: Code.UNAUTHENTICATED,
          403: Code.PERMISSION_DENIED, 404: Code.NOT_FOUND, 408: Code.DEADLINE_EXCEEDED,
          409: Code.ABORTED, 412: Code.FAILED_PRECONDITION, 416: Code.OUT_OF_RANGE,
          429: Code.RESOURCE_EXHAUSTED, 500: Code.INTERNAL, 502: Code.UNAVAILABLE,
          503: Code.UNAVAILABLE, 504: Code.DEADLINE_EXCEEDED}


class Refusal(Exception):
    """A call that the service turns down. `reason` is the JSON API's word for the cause.

    `code` is its gRPC code, where the HTTP status does not imply that.
    """

    def __init__(self, status: int, reason: str, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message
        self.code = code


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid", message)


def failure(code: int, message: str) -> Refusal:
    """The refusal of a call that only gRPC has."""
    return Refusal(400, "invalid", message, code)


def code_of_status(status: int) -> int:
    return _CODES.get(status, Code.UNKNOWN)


def not_found(message: str) -> Refusal:
    return Refusal(404, "notFound", message)
