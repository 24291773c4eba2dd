"""Refusals, in the service's own terms."""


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


def not_found(message: str) -> Refusal:
    return Refusal(404, "notFound", message)
