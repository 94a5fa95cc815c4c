"""A certificate authority for one local stack."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lastro.tls import AUTHORITIES_FILE, CERTIFICATE_FILE, KEY_FILE
from lastro_dev.stack.home import write_whole

_PEM = serialization.Encoding.PEM
_LIFE = timedelta(days=365)


@dataclass(frozen=True)
class Authority:
    """Its own files are in `folder`, and each holder's in a subfolder."""

    folder: Path

    @property
    def certificate_file(self) -> Path:
        return self.folder / AUTHORITIES_FILE

    @property
    def key_file(self) -> Path:
        return self.folder / "ca.key"

    def issue(self, name: str, life: timedelta = _LIFE) -> Path:
        """A new key and certificate, as a client and as a server on loopback. Returns where."""
        issuer, issuer_key = self._load()
        key = ec.generate_private_key(ec.SECP256R1())
        hosts = x509.DNSName(name), x509.IPAddress(ip_address("127.0.0.1"))
        signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key())
        certificate = (
            _unsigned(name, key, life)
            .issuer_name(issuer.subject)
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .add_extension(signed_by, critical=False)
            .sign(issuer_key, hashes.SHA256())
        )
        holder = self.folder / "issued" / name
        holder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(holder / AUTHORITIES_FILE, issuer.public_bytes(_PEM).decode())
        write_whole(holder / KEY_FILE, _write_key(key))
        write_whole(holder / CERTIFICATE_FILE, certificate.public_bytes(_PEM).decode())
        return holder

    def _load(self) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
        if not self.certificate_file.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            new_key, name = ec.generate_private_key(ec.SECP256R1()), "Lastro local authority"
            signs_certificates = x509.KeyUsage(
                digital_signature=False,
                content_commitment=False,
                key_encipherment=False,
                data_encipherment=False,
                key_agreement=False,
                key_cert_sign=True,
                crl_sign=True,
                encipher_only=False,
                decipher_only=False,
            )
            certificate = (
                _unsigned(name, new_key, _LIFE * 20)
                .issuer_name(_subject(name))
                .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
                .add_extension(signs_certificates, critical=True)
                .sign(new_key, hashes.SHA256())
            )
            write_whole(self.key_file, _write_key(new_key))
            write_whole(self.certificate_file, certificate.public_bytes(_PEM).decode())
        key = serialization.load_pem_private_key(self.key_file.read_bytes(), None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError(f"{self.key_file} is not the key that this stack made")
        return x509.load_pem_x509_certificate(self.certificate_file.read_bytes()), key


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _unsigned(
    name: str, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        subject_name=_subject(name),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + life,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _write_key(key: ec.EllipticCurvePrivateKey) -> str:
    form, unencrypted = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(_PEM, form, unencrypted).decode()
