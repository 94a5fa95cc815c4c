"""Reads XML from outside within limits, and makes text safe to go into XML."""

import re
import secrets
import zlib
from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

from lxml import etree
from lxml.builder import ElementMaker

from lastro_rails.errors import Malformed
from lastro_rails.unconfirmed import (
    MAX_BODY_BYTES,
    MAX_MESSAGE_BYTES,
    MAX_XML_ATTRIBUTES,
    MAX_XML_DEPTH,
)

Element: TypeAlias = etree._Element
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'

# Comments are not signed, so one left in the tree could cut a signed value in two.
_PARSER = etree.XMLParser(
    encoding="utf-8",
    resolve_entities=False,
    remove_comments=True,
    remove_pis=True,
    collect_ids=False,
)
# These patterns read no value. They only turn away, before parsing, what would be costly to parse.
_DTD = re.compile(rb"(?:\xef\xbb\xbf|\s|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE", re.DOTALL)
# Canonicalization takes time with the square of an element's attributes.
_TOO_MANY_ATTRIBUTES = re.compile(
    rb"""<[^\s<>]++(?:\s++[^\s<>=]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+')){%d}"""
    % (MAX_XML_ATTRIBUTES + 1)
)
_MANY_EQUALS = b"=" * (MAX_XML_ATTRIBUTES + 1)
_ALL_BUT_MARKUP = bytes(range(256)).translate(None, b"<=")
_TOO_DEEP = etree.XPath(f"boolean({'/*' * (MAX_XML_DEPTH + 1)})")
_SPECIAL = re.compile("[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#xD;"}
# What divides the values that one query returns. They are secret, so no value contains them.
_SEPARATOR, _TRANSACTION_END = secrets.token_hex(8), secrets.token_hex(8)
_XSL = "http://www.w3.org/1999/XSL/Transform"


def parse(raw: bytes) -> Element:
    if len(raw) > MAX_MESSAGE_BYTES:
        raise Malformed(f"the message is larger than {MAX_MESSAGE_BYTES} bytes")
    if _DTD.match(raw):
        raise Malformed("the message has a DTD, which is not allowed")
    if _has_too_many_attributes(raw):
        raise Malformed(f"an element has more than {MAX_XML_ATTRIBUTES} attributes")
    try:
        root = etree.fromstring(raw, _PARSER)
    except etree.XMLSyntaxError as error:
        if "depth" not in error.msg:
            line, column = error.position
            raise Malformed(f"not well-formed UTF-8 XML (line {line}, column {column})") from None
        root = None
    if root is None or _TOO_DEEP(root):
        raise Malformed(f"the message is nested more than {MAX_XML_DEPTH} elements deep")
    return root


def _has_too_many_attributes(raw: bytes) -> bool:
    # The exact search is slow, so it runs only if that many `=` follow one `<`.
    is_possible = _MANY_EQUALS in raw.translate(None, _ALL_BUT_MARKUP)
    return is_possible and _TOO_MANY_ATTRIBUTES.search(raw) is not None


def gunzip(compressed: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=31)
    try:
        body = inflater.decompress(compressed, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise Malformed("the body is not valid gzip") from None
    if len(body) > MAX_BODY_BYTES:
        raise Malformed(f"the body is larger than {MAX_BODY_BYTES} bytes after gunzip")
    if not inflater.eof or inflater.unused_data:
        raise Malformed("the body is not one whole gzip stream")
    return body


def escape(text: str, max_length: int | None = None) -> str:
    """Text as canonical XML spells it. What XML cannot carry becomes a space."""
    return _SPECIAL.sub(lambda found: _ESCAPES.get(found[0], " "), text[:max_length])


def tag(path: str, content: str) -> str:
    """`content` inside the elements of `A/B/C`; nothing at all if it is empty."""
    if not content:
        return ""
    opening, closing = _tags(path)
    return f"{opening}{content}{closing}"


@cache
def _tags(path: str) -> tuple[str, str]:
    names = path.split("/")
    return "".join(f"<{n}>" for n in names), "".join(f"</{n}>" for n in reversed(names))


class Fields:
    """Reads many values under an element in one call, several times faster than `findtext`.

    Paths are in the namespace of that element. A missing value reads as "".
    """

    def __init__(self, **paths: str) -> None:
        self._paths = paths
        self._by_tag: dict[object, etree.XPath] = {}

    def __call__(self, element: Element) -> dict[str, str]:
        if (query := self._by_tag.get(element.tag)) is None:
            query = self._by_tag[element.tag] = self._compile(etree.QName(element).namespace)
        return dict(zip(self._paths, str(query(element)).split(_SEPARATOR), strict=True))

    def _compile(self, namespace: str | None) -> etree.XPath:
        paths = (_qualify(path, namespace) for path in self._paths.values())
        joined = f",'{_SEPARATOR}',".join(paths)
        return etree.XPath(
            f"concat({joined},'')",
            namespaces={"n": namespace} if namespace else None,
            smart_strings=False,
            regexp=False,
        )


class TransactionFields:
    """As `Fields`, for each child named `transaction` of an element.

    One XSLT pass reads all the transactions of a message, which is faster than a query for each.
    """

    def __init__(self, transaction: str, /, **paths: str) -> None:
        self._transaction = transaction
        self._paths = paths
        self._by_tag: dict[object, etree.XSLT] = {}

    def __call__(self, parent: Element) -> list[dict[str, str]]:
        if (transform := self._by_tag.get(parent.tag)) is None:
            transform = self._by_tag[parent.tag] = self._compile(etree.QName(parent).namespace)
        *transactions, _ = str(transform(parent)).split(_TRANSACTION_END)
        return [
            dict(zip(self._paths, transaction.split(_SEPARATOR), strict=True))
            for transaction in transactions
        ]

    def _compile(self, namespace: str | None) -> etree.XSLT:
        xsl = ElementMaker(namespace=_XSL, nsmap={"n": namespace} if namespace else None)
        each_transaction = xsl("for-each", select=_qualify(self._transaction, namespace))
        for path in self._paths.values():
            each_transaction.append(xsl("value-of", select=_qualify(path, namespace)))
            each_transaction[-1].tail = _SEPARATOR
        each_transaction[-1].tail = _TRANSACTION_END
        stylesheet = xsl.stylesheet(
            xsl.output(method="text", encoding="UTF-8"),
            xsl.template(each_transaction, match="/*"),
            version="1.0",
        )
        return etree.XSLT(stylesheet, regexp=False, access_control=etree.XSLTAccessControl.DENY_ALL)


def _qualify(path: str, namespace: str | None) -> str:
    """`A/B[C='D']/@E` as `n:A/n:B[n:C='D']/@E`. Every element's name starts with a capital."""
    return re.sub(r"(?<![\w@'])(?=[A-Z])", "n:", path) if namespace else path


def children(element: Element, name: str) -> Iterator[Element]:
    """Those of that name in the element's own namespace."""
    return element.iterchildren(etree.QName(etree.QName(element).namespace, name).text)


def only_child(element: Element, name: str) -> Element:
    found = list(children(element, name))
    if len(found) != 1:
        raise Malformed(f"expected one {name} element, found {len(found)}")
    return found[0]
