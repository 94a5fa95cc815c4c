"""Audit's Ed25519 signatures, and the public keys that check them."""

import re
from collections.abc import Collection
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from lastro.audit.documents import Document, Hash, Hex
from lastro.audit.errors import BadEvidence
from lastro.audit.v1 import resources_pb2 as pb

_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")

Trusted = Collection[str] | None
"""Public keys in hexadecimal. With None, each signature's own key is believed."""


class Signature(Document, frozen=True):
    key_id: Hex
    public_key: Hash
    value: Hex

    @classmethod
    def from_proto(cls, message: pb.Signature) -> Self:
        return cls(message.key_id, message.public_key, message.value)

    def to_proto(self) -> pb.Signature:
        return pb.Signature(key_id=self.key_id, public_key=self.public_key, value=self.value)

    def check(self, text: bytes, trusted: Trusted, what: str) -> None:
        if trusted is not None and self.public_key not in trusted:
            raise BadEvidence(f"{what} is signed by key {self.key_id}, which is not a trusted one")
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.public_key))
            key.verify(bytes.fromhex(self.value), text)
        except (InvalidSignature, ValueError):
            raise BadEvidence(f"the signature of {what} does not match it") from None
        if self.key_id != key_id(self.public_key):
            raise BadEvidence(f"the key id in the signature of {what} is not its key's")


def key_id(public_key: str) -> str:
    return sha256(bytes.fromhex(public_key)).hexdigest()[:16]


def to_pem(public_key: str) -> str:
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(serialization.Encoding.PEM, form).decode()


def read_public_keys(text: str) -> list[str]:
    """Every key of a PEM file, in hexadecimal."""
    try:
        keys = [serialization.load_pem_public_key(block.encode()) for block in _PEM.findall(text)]
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    found = [key.public_bytes_raw().hex() for key in keys if isinstance(key, Ed25519PublicKey)]
    if not found or len(found) < len(keys):
        raise BadEvidence("expected Ed25519 public keys in PEM, as `lastro audit keys` writes them")
    return found
