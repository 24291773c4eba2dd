"""A local stand-in for Google's token server and metadata server, which checks what it is sent."""

import base64
import functools
import json
import re
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

EMAIL = "reader@project.iam.gserviceaccount.com"
STORAGE_SCOPE = "https://www.googleapis.com/auth/devstorage.full_control"
PLATFORM_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
KEY_ID = "0123456789abcdef"
METADATA_PATH = "/computeMetadata/v1/instance/service-accounts/default/token"
SCOPES_PATH = METADATA_PATH.removesuffix("token") + "scopes"
# Every secret holds this word, so that one search finds any leak.
SECRET = "hush"
USER = {
    "client_id": "client.apps.googleusercontent.com",
    "client_secret": f"{SECRET}+&=%41 é",
    "refresh_token": f"1//{SECRET}-refresh",
}
TOKENS = [f"ya29.{SECRET}-{number}" for number in range(100)]


@functools.cache
def signing_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey, passphrase: bytes = b"") -> str:
    encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
    if passphrase:
        encryption = serialization.BestAvailableEncryption(passphrase)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, encryption).decode()


def _expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise ValueError(f"got {actual!r}, expected {expected!r}")


def _decode(part: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", part):
        raise ValueError(f"{part!r} is not unpadded base64url")
    return base64.urlsafe_b64decode(part + "==")


def check_jwt(jwt: str, scope: str = STORAGE_SCOPE, self_signed: bool = False) -> None:
    header, claims, signature = jwt.split(".")
    signed = f"{header}.{claims}".encode()
    signing_key().public_key().verify(
        _decode(signature), signed, padding.PKCS1v15(), hashes.SHA256()
    )
    _expect(json.loads(_decode(header)), {"alg": "RS256", "typ": "JWT", "kid": KEY_ID})
    fields = json.loads(_decode(claims))
    if abs(fields["iat"] - time.time()) > 60:
        raise ValueError("iat is not the present")
    expected = {
        "iss": EMAIL,
        "scope": scope,
        **({"sub": EMAIL} if self_signed else {"aud": "https://oauth2.googleapis.com/token"}),
        "iat": fields["iat"],
        "exp": fields["iat"] + 3600,
    }
    _expect(fields, expected)


class TokenServer(ThreadingHTTPServer):
    """Hands out TOKENS in order. A context manager, which fails if a request was wrong."""

    def __init__(self, tls: tuple[Path, Path] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}/token"
        self.scope = STORAGE_SCOPE
        self.machine_scopes = [PLATFORM_SCOPE]
        self.lifetime: object = 3600
        self.replies: list[tuple[int, str]] = []  # status and body, sent in place of tokens
        self.requests: list[str] = []  # the kind of credential behind each
        self.assertions: list[str] = []
        self.complaints: list[str] = []
        self.answering = threading.Event()  # clear it to hold replies back
        self.answering.set()
        self._tokens = iter(TOKENS)

    def __enter__(self) -> "TokenServer":
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.answering.set()
        self.shutdown()
        self.server_close()
        assert not self.complaints, self.complaints

    def service_account(self) -> dict[str, str]:
        """The fields of a key file that leads here."""
        return {
            "type": "service_account",
            "private_key_id": KEY_ID,
            "private_key": pem(signing_key()),
            "client_email": EMAIL,
            "token_uri": self.url,
        }

    def authorized_user(self) -> dict[str, str]:
        """The fields of a gcloud file that leads here."""
        return {"type": "authorized_user", **USER, "token_uri": self.url}

    def answer(self, kind: str) -> tuple[int, str]:
        self.requests.append(kind)
        self.answering.wait()
        if self.replies:
            return self.replies.pop(0)
        return 200, json.dumps({"access_token": next(self._tokens), "expires_in": self.lifetime})


class _Handler(BaseHTTPRequestHandler):
    server: TokenServer

    def _check_metadata_request(self) -> str:
        _expect(self.path, METADATA_PATH)
        _expect(self.headers["Metadata-Flavor"], "Google")
        return "metadata"

    def _check_grant(self) -> str:
        _expect(self.path, "/token")
        _expect(self.headers["Content-Type"], "application/x-www-form-urlencoded")
        body = self.rfile.read(int(self.headers["Content-Length"])).decode("ascii")
        form = dict(parse_qsl(body, strict_parsing=True))
        if "assertion" not in form:
            _expect(form, {"grant_type": "refresh_token", **USER})
            return "authorized_user"
        self.server.assertions.append(form["assertion"])
        check_jwt(form.pop("assertion"), self.server.scope)
        _expect(form, {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer"})
        return "service_account"

    def _answer(self) -> tuple[int, str]:
        if self.path == SCOPES_PATH:
            _expect(self.headers["Metadata-Flavor"], "Google")
            return 200, "".join(f"{scope}\n" for scope in self.server.machine_scopes)
        kind = self._check_grant() if self.command == "POST" else self._check_metadata_request()
        return self.server.answer(kind)

    def do_GET(self) -> None:
        try:
            status, body = self._answer()
        except (ValueError, KeyError, TypeError, InvalidSignature) as error:
            self.server.complaints.append(repr(error))
            status, body = 400, '{"error": "invalid_grant"}'
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass
