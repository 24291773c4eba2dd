"""A certificate authority that exists for one test."""

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.credentials import pem

LOOPBACK = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))


class Authority:
    """Keeps its files in the new `folder`. `certificate` is the one to put in SSL_CERT_FILE."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.certificate = self._sign("ca", self._key, x509.BasicConstraints(True, None), 1)

    def issue(self, host: str | None = None, days_left: int = 1) -> tuple[Path, Path]:
        """The certificate and key of a server called `host`, or else 127.0.0.1."""
        key = ec.generate_private_key(ec.SECP256R1())
        key_file = self._folder / "server.key"
        key_file.write_text(pem(key))
        names = x509.SubjectAlternativeName([x509.DNSName(host) if host else LOOPBACK])
        return self._sign("server", key, names, days_left), key_file

    def _sign(
        self, name: str, key: ec.EllipticCurvePrivateKey, use: x509.ExtensionType, days_left: int
    ) -> Path:
        now = datetime.datetime.now(datetime.timezone.utc)
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(x509.Name.from_rfc4514_string(f"CN=ca,O={self._folder.name}"))
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name},O={self._folder.name}"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=7))
            .not_valid_after(now + datetime.timedelta(days=days_left))
            .add_extension(use, critical=True)
            .sign(self._key, hashes.SHA256())
        )
        path = self._folder / f"{name}.pem"
        path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        return path
