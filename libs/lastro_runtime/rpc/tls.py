"""The listening side of mutual TLS. Each handshake gets the files as they are by then."""

import ssl
from contextlib import suppress
from functools import lru_cache
from typing import Any

import grpc
from cryptography import x509
from cryptography.exceptions import InvalidSignature

from lastro.errors import CallerNotAllowed
from lastro.tls import Identity, Pems
from lastro_runtime.rpc.policy import NAME, OWN_NAMES


def server_credentials(identity: Identity) -> grpc.ServerCredentials:
    served = identity.current()

    def renewed() -> Any:
        """None for no change, which gRPC's type stubs leave out."""
        nonlocal served
        if (pems := identity.current()) is served:
            return None
        return _configuration(served := pems)

    return grpc.dynamic_ssl_server_credentials(_configuration(served), renewed, True)


def listener_context(identity: Identity) -> ssl.SSLContext:
    """For `asyncio.start_server`, or anything else that takes an `ssl` context."""

    @lru_cache(maxsize=1)
    def context_for(pems: Pems) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=_trusted(pems).decode("ascii", "ignore"))
        context.load_cert_chain(identity.certificate_file, identity.key_file)
        # A resumed session would outlive the withdrawal of its authority.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        return context

    def renew(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = context_for(identity.current())

    context = context_for(identity.current())
    context.sni_callback = renew  # OpenSSL calls it even if the client names no server.
    return context


@lru_cache(maxsize=1024)
def caller_name(certificate: bytes, ours: Pems) -> str:
    """The common name in a certificate that the handshake has already verified."""
    presented = x509.load_pem_x509_certificate(certificate)
    names = presented.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    if len(names) != 1 or not NAME.fullmatch(name := str(names[0].value)):
        raise CallerNotAllowed(f"the certificate needs one common name that matches {NAME.pattern}")
    if name in OWN_NAMES and not _issued_by_ours(presented, ours):
        raise CallerNotAllowed(f"only Lastro's own authority may name a caller {name!r}")
    return name


def _issued_by_ours(certificate: x509.Certificate, ours: Pems) -> bool:
    intermediates = x509.load_pem_x509_certificates(ours.certificate)[1:]
    for issuer in x509.load_pem_x509_certificates(ours.authorities) + intermediates:
        with suppress(ValueError, TypeError, InvalidSignature):
            certificate.verify_directly_issued_by(issuer)
            return True
    return False


def _configuration(pems: Pems) -> grpc.ServerCertificateConfiguration:
    return grpc.ssl_server_certificate_configuration([(pems.key, pems.certificate)], _trusted(pems))


def _trusted(pems: Pems) -> bytes:
    return pems.authorities + b"\n" + pems.other_authorities
