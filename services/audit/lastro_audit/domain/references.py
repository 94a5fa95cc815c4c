"""Which payment a fact mentions, so that a dossier finds it in one index."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

from lastro.facts.catalog import Catalog
from lastro_runtime.domain import Record

_FIELDS = ("payment_id", "reference", "original_id", "rail_reference", "memo.rail_reference")
# No rail posts these.
_UNRELATED = {"Deposited", "Withdrawn", "Imported", "Posted"}


def reference_of(catalog: Catalog, record: Record) -> str:
    if not record.body or not (getters := _getters(catalog, record.type)):
        return ""
    if record.type == "PaymentTransitioned" and record.version > 1:
        return ""  # It is found by its key.
    fact = catalog.decode(record.type, record.body)
    for get in getters:
        if reference := get(fact):
            return reference
    return ""


@cache
def _getters(catalog: Catalog, type_name: str) -> list[Callable[[Any], str]]:
    if catalog.service == "cards" or type_name in _UNRELATED:
        return []
    blank = catalog.decode(type_name, b"")
    return [attrgetter(name) for name in _FIELDS if hasattr(blank, name.partition(".")[0])]
