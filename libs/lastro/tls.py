"""A certificate, its key and whom it trusts, read again as their files change."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Self

from lastro.errors import InvalidRequest

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

CERTIFICATE_FILE, KEY_FILE, AUTHORITIES_FILE = "tls.crt", "tls.key", "ca.crt"
CHECK_SECONDS = 1.0

logger = logging.getLogger(__name__)


class BadCertificate(InvalidRequest):
    """{file} cannot be used for TLS: {cause}"""


class Pems(NamedTuple):
    certificate: bytes
    key: bytes
    authorities: bytes
    other_authorities: bytes = b""


class Identity:
    def __init__(
        self,
        certificate_file: Path,
        key_file: Path,
        authorities_file: Path,
        other_authorities_file: Path | None = None,
    ) -> None:
        """The certificate and its key may share a file."""
        self.certificate_file, self.key_file = certificate_file, key_file
        self._authorities_file = authorities_file
        self._other_authorities_file = other_authorities_file
        self._pems = self._seen = self._read()
        self._check(self._pems)
        self._check_time = monotonic() + CHECK_SECONDS

    @classmethod
    def in_folder(cls, folder: Path, other_authorities_file: Path | None = None) -> Self:
        """As cert-manager lays out a Secret."""
        files = folder / CERTIFICATE_FILE, folder / KEY_FILE, folder / AUTHORITIES_FILE
        return cls(*files, other_authorities_file)

    def current(self) -> Pems:
        """The last contents that made sense together. The same object until they change."""
        if monotonic() >= self._check_time:
            self._check_time = monotonic() + CHECK_SECONDS
            with suppress(BadCertificate):  # A file is missing while it is being replaced.
                self._adopt(self._read())
        return self._pems

    def _adopt(self, pems: Pems) -> None:
        if pems != self._seen:
            self._seen = pems
            try:
                self._check(pems)
                self._pems = pems
            except BadCertificate as error:
                logger.warning("keeping the previous certificate: %s", error)

    def _read(self) -> Pems:
        try:
            others = self._other_authorities_file
            return Pems(
                certificate=self.certificate_file.read_bytes(),
                key=self.key_file.read_bytes(),
                authorities=self._authorities_file.read_bytes(),
                other_authorities=others.read_bytes() if others else b"",
            )
        except OSError as error:
            raise BadCertificate(file=error.filename, cause=error.strerror) from None

    def _check(self, pems: Pems) -> None:
        # Imported here, because it would slow the start of every program that has no TLS.
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        certificate = _first_certificate(self.certificate_file, pems.certificate)
        try:
            key = load_pem_private_key(pems.key, None)
        except (ValueError, TypeError):
            cause = "it holds no PEM key without a password"
            raise BadCertificate(file=self.key_file, cause=cause) from None
        _first_certificate(self._authorities_file, pems.authorities)
        if self._other_authorities_file:
            _first_certificate(self._other_authorities_file, pems.other_authorities)
        if certificate.public_key() != key.public_key():
            raise BadCertificate(file=self.key_file, cause="it is not the certificate's key")
        expiry = certificate.not_valid_after_utc
        if expiry < datetime.now(UTC):
            raise BadCertificate(file=self.certificate_file, cause=f"it expired on {expiry:%F}")


def _first_certificate(file: Path, pem: bytes) -> "Certificate":
    from cryptography.x509 import load_pem_x509_certificates

    try:
        return load_pem_x509_certificates(pem)[0]
    except ValueError:
        raise BadCertificate(file=file, cause="it holds no PEM certificate") from None
