"""The headers that say who calls, for whom, and in which trace."""

from collections.abc import Mapping
from urllib.parse import quote

from lastro.client.connection import Metadata

CALLER = "lastro-caller"
PERSON = "lastro-person"
TRACEPARENT = "traceparent"
FORWARDED = "lastro-forwarded"
"""Set by a replica that passes a call on to another. It is then served where it lands."""

PERSON_OF_EACH_ITEM = "\x1f"
"""Stands for the person in a batch with `contexts`. It is not printable, so that a service too old
to know that field refuses the batch, instead of acting with the caller's own authority."""


def encode_headers(headers: Mapping[str, str]) -> Metadata:
    """Empty ones are left out."""
    return tuple((name, quote(value, safe="@:/")) for name, value in headers.items() if value)
