"""Tax ids: a person's CPF, and a company's CNPJ."""

import re

from validate_docbr import CNPJ, CPF

from lastro.errors import InvalidRequest
from lastro.pasted import as_typed

_CHECKS = ((re.compile("[0-9]{11}"), CPF()), (re.compile("[0-9A-Z]{12}[0-9]{2}"), CNPJ()))
_TYPED_CPF = r"\d{3}\.?\d{3}\.?\d{3}-?\d{2}"
_TYPED_CNPJ = r"[\dA-Z]{2}\.?[\dA-Z]{3}\.?[\dA-Z]{3}/?[\dA-Z]{4}-?\d{2}"
_TYPED = re.compile(rf"(?<!\d)(?:{_TYPED_CPF})(?!\d)|\b(?:{_TYPED_CNPJ})\b", re.ASCII | re.I)


def clean_tax_id(text: str) -> str:
    """A valid CPF or CNPJ, in upper case and without punctuation."""
    tax_id = re.sub(r"[./\s-]", "", as_typed(text)).upper()
    # The messages leave the number out, because errors reach logs.
    for shape, document in _CHECKS:
        if shape.fullmatch(tax_id):
            if not document.validate(tax_id):
                raise InvalidRequest("invalid tax id: its check digits are wrong")
            return tax_id
    raise InvalidRequest("invalid tax id: a CPF has 11 digits, and a CNPJ 14 characters")


def mask_tax_id(tax_id: str) -> str:
    """The middle stays, as on a Pix receipt."""
    if len(tax_id) == 11:
        return f"***.{tax_id[3:6]}.{tax_id[6:9]}-**"
    return f"**.***.{tax_id[5:8]}/{tax_id[8:12]}-**" if tax_id else ""


def mask_tax_ids_in(text: str) -> str:
    """A Pix key can be a tax id, a sole trader's name ends in one, and people type them."""

    def mask(found: re.Match[str]) -> str:
        try:
            return mask_tax_id(clean_tax_id(found[0]))
        except InvalidRequest:
            return found[0]

    return _TYPED.sub(mask, text)


def is_tax_id(text: str) -> bool:
    """Whether it is a valid CPF or CNPJ, already in upper case and without punctuation."""
    return any(shape.fullmatch(text) and document.validate(text) for shape, document in _CHECKS)
