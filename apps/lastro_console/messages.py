"""A scheme's message, cut down to what concerns one payment."""

from lxml import etree

from lastro.tax_ids import mask_tax_ids_in
from lastro_rails import safe_xml
from lastro_rails.errors import Malformed

_TRANSACTIONS = ("{*}CdtTrfTxInf", "{*}TxInfAndSts", "{*}TxInf")
_UNKNOWN_TYPE = "message"


def type_of(content: bytes) -> str:
    """Such as `pacs.008`, which is how the header's `pacs.008.spi.1.16` begins."""
    try:
        definition = safe_xml.parse(content).findtext(".//{*}MsgDefIdr", "")
    except Malformed:
        return _UNKNOWN_TYPE
    return definition[: len("pacs.008")] or _UNKNOWN_TYPE


def excerpt(content: bytes, reference: str) -> str:
    """One message carries many customers' payments. The others, and the signature, are left out."""
    if not content:
        return ""
    try:
        root = safe_xml.parse(content)
    except Malformed as error:
        return f"It cannot be shown: {error}"
    others = [each for each in root.iter(*_TRANSACTIONS) if reference not in each.itertext()]
    for element in (*others, *root.iter("{*}Sgntr")):
        if (parent := element.getparent()) is not None:
            parent.remove(element)
    if others:
        root.append(etree.Comment(f" other payments left out: {len(others)} "))
    etree.indent(root)
    return mask_tax_ids_in(etree.tostring(root, encoding="unicode"))
