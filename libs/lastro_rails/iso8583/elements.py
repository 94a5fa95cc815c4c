"""A message as its data elements, by number. Errors name an element and never quote one."""

import re
from collections.abc import Iterable, Mapping

import iso8583
from iso8583.specs import default_ascii

from lastro_rails.errors import Malformed

REAL = "986"
"""The ISO 4217 code of the only currency that accounts are kept in."""

_LAYOUT = default_ascii | {"55": default_ascii["55"] | {"max_len": 999}}
# No element above 128 is defined, so one that carries data fails as any other surplus does.
_LAYOUT |= {str(element): default_ascii["h"] for element in range(129, 193)}
# Latin-1 gives every byte a character, so binary data in one element cannot spoil the others.
_SPEC = {element: layout | {"data_enc": "latin-1"} for element, layout in _LAYOUT.items()}
_SPACE_PADDED = frozenset(("2", "11", "37", "63"))
# The element "t" is the message type.
_FORMATS = {
    element: re.compile(shape)
    for element, shape in {
        "t": "[0-9]{4}",
        "2": "[0-9]{12,19}",
        "3": "[0-9]{6}",
        "4": "[0-9]{12}",
        "6": "[0-9]{12}",
        "11": "[0-9]{1,6}",
        "14": "[0-9]{4}",
        "18": "[0-9]{4}",
        "37": "[ -~]{1,12}",
        "39": "[0-9A-Z]{2}",
        "48": "[0-9]{3}",
        "54": "([0-9]{7}[CD][0-9]{12}){2}",
        "63": "[FPfp]",
        "70": "[0-9]{3}",
        "90": "[0-9]{42}",
        "95": "(?s)[0-9]{12}([0-9]{12}| {12}).*",
    }.items()
}


class DataElements:
    """Not a dict, so that printing one shows no card number."""

    def __init__(self, message: bytes) -> None:
        """Keeps the elements before any that cannot be decoded: an answer is matched by them."""
        self._undecodable = ""
        try:
            self._values, _ = iso8583.decode(message, _SPEC)
        except iso8583.DecodeError as error:
            self._undecodable = error.field
            self._values = error.doc_dec

    def require_decoded(self) -> None:
        if self._undecodable:
            raise Malformed(f"element {self._undecodable} cannot be decoded")

    def as_sent(self, elements: Iterable[str]) -> dict[str, str]:
        """Those that are present, padding and all, in their format or not."""
        return {element: text for element in elements if (text := self._values.get(element))}

    def require(self, element: str) -> str:
        if not (value := self.get(element)):
            raise Malformed(f"element {element} is missing")
        return value

    def get(self, element: str) -> str:
        value, shape = self._values.get(element, ""), _FORMATS.get(element)
        if element in _SPACE_PADDED:
            value = value.strip(" ")
        if value and shape and not shape.fullmatch(value):
            raise Malformed(f"element {element} is not in its format")
        return value

    def get_if_valid(self, element: str) -> str:
        """Empty if it is not in its format."""
        try:
            return self.get(element)
        except Malformed:
            return ""


def padded(text: str, width: int) -> str:
    """For an element of fixed width. Empty text stays empty, so that `pack` leaves it out."""
    return text.ljust(width) if text else ""


def pack(values: Mapping[str, str]) -> bytes:
    """Empty elements are left out."""
    try:
        message, _ = iso8583.encode({name: text for name, text in values.items() if text}, _SPEC)
    except iso8583.EncodeError as error:
        raise Malformed(f"element {error.field} does not fit its format") from None
    return bytes(message)
