"""XML signatures as the SPI and the DICT use them: exclusive c14n, SHA-256 and RSA.

Messages are written in canonical form (c14n), so signing hashes strings and parses nothing.
Verifying works on the tree that lxml parsed, which is the same tree that is then read.
"""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from lxml import etree

from lastro_rails.certificates import CertificateStore, Signer
from lastro_rails.errors import BadSignature
from lastro_rails.safe_xml import Element, Fields, escape, tag

XMLDSIG = "http://www.w3.org/2000/09/xmldsig#"
_C14N = "http://www.w3.org/2001/10/xml-exc-c14n#"
_RSA_SHA256 = "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256"
_SHA256 = "http://www.w3.org/2001/04/xmlenc#sha256"
_KEY_INFO_ID = "key-info-id"

_SIGNATURE = Fields(
    c14n="SignedInfo/CanonicalizationMethod/@Algorithm",
    method="SignedInfo/SignatureMethod/@Algorithm",
    serial="KeyInfo/X509Data/X509IssuerSerial/X509SerialNumber",
)


def sign(signer: Signer, enveloping: str, detached: str | None = None) -> str:
    """The Signature to put inside `enveloping`, covering `detached` too. Both are canonical."""
    key = signer.key
    issuer = tag("ds:X509IssuerName", escape(key.issuer))
    serial = tag("ds:X509SerialNumber", str(key.serial))
    key_info = (
        f'<ds:KeyInfo xmlns:ds="{XMLDSIG}" Id="{_KEY_INFO_ID}">'
        f"{tag('ds:X509Data/ds:X509IssuerSerial', issuer + serial)}</ds:KeyInfo>"
    )
    signed_info = (
        f'<ds:SignedInfo xmlns:ds="{XMLDSIG}">'
        f"{_algorithm('CanonicalizationMethod', _C14N)}{_algorithm('SignatureMethod', _RSA_SHA256)}"
        + _reference(f' URI="#{_KEY_INFO_ID}"', key_info)
        + _reference(
            ' URI=""', enveloping, _algorithm("Transform", f"{XMLDSIG}enveloped-signature")
        )
        + ("" if detached is None else _reference("", detached))
        + "</ds:SignedInfo>"
    )
    value = tag("ds:SignatureValue", b64encode(key.sign(signed_info.encode())).decode())
    return f'<ds:Signature xmlns:ds="{XMLDSIG}">{signed_info}{value}{key_info}</ds:Signature>'


def verify(
    certificates: CertificateStore,
    signer_ispb: str,
    now: datetime,
    enveloping: Element,
    detached: Element | None = None,
) -> None:
    """Checks, and takes out, the one Signature in `enveloping`.

    The caller names the elements that it will read. The message's own references choose nothing,
    so a signature over some other element cannot be passed off as one over these.
    """
    signature = _single(enveloping, "Signature")
    signed_info, key_info = _single(signature, "SignedInfo"), _single(signature, "KeyInfo")
    stated = _SIGNATURE(signature)
    if (stated["c14n"], stated["method"]) != (_C14N, _RSA_SHA256):
        raise BadSignature("the signature is not RSA-SHA256 over exclusive c14n")
    encoded = _single(signature, "SignatureValue").text or ""
    try:
        serial, value = int(stated["serial"]), b64decode(encoded)
    except ValueError:
        raise BadSignature("the signature's value or certificate serial is unreadable") from None
    content = _canonical(signed_info)
    for key in certificates.keys(signer_ispb, serial, now):
        with suppress(InvalidSignature):
            key.verify(value, content, padding.PKCS1v15(), hashes.SHA256())
            break
    else:
        raise BadSignature(f"the signature was not made by {signer_ispb}")

    digests: dict[str | None, bytes] = {f"#{key_info.get('Id')}": _digest(key_info)}
    signed = _signed_digests(signed_info)
    _remove(signature)
    digests[""] = _digest(enveloping)
    if detached is not None:
        digests[None] = _digest(detached)
    if signed != digests:
        raise BadSignature("the message is not what was signed")


def _algorithm(name: str, uri: str) -> str:
    return f'<ds:{name} Algorithm="{uri}"></ds:{name}>'


def _reference(attribute: str, canonical: str, first_transform: str = "") -> str:
    digest = b64encode(hashlib.sha256(canonical.encode()).digest()).decode()
    return (
        f"<ds:Reference{attribute}>"
        f"<ds:Transforms>{first_transform}{_algorithm('Transform', _C14N)}</ds:Transforms>"
        f"{_algorithm('DigestMethod', _SHA256)}<ds:DigestValue>{digest}</ds:DigestValue>"
        "</ds:Reference>"
    )


def _single(within: Element, name: str) -> Element:
    found = list(within.iter(f"{{{XMLDSIG}}}{name}"))
    if len(found) != 1:
        raise BadSignature(f"expected one {name} element, found {len(found)}")
    return found[0]


def _signed_digests(signed_info: Element) -> Mapping[str | None, bytes]:
    try:
        return {
            reference.get("URI"): b64decode(reference.findtext(f"{{{XMLDSIG}}}DigestValue", ""))
            for reference in signed_info.iterchildren(f"{{{XMLDSIG}}}Reference")
        }
    except ValueError:
        raise BadSignature("a digest is not base64") from None


def _canonical(element: Element) -> bytes:
    try:
        return etree.tostring(element, method="c14n", exclusive=True, with_comments=False)
    except etree.C14NError:
        raise BadSignature("the message has no canonical form") from None


def _digest(element: Element) -> bytes:
    return hashlib.sha256(_canonical(element)).digest()


def _remove(signature: Element) -> None:
    """Leaves the text that follows the element, since the signature covers that text."""
    if (parent := signature.getparent()) is not None:
        etree.strip_elements(parent, f"{{{XMLDSIG}}}Signature", with_tail=False)
