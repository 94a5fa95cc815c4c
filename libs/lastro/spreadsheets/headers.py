"""Finding columns by their titles."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

_IN_REAIS = re.compile(r"r\$|\b(brl|reais)\b")
_ACCENTS = re.compile("[\u0300-\u036f]")
_FILLERS = {"de", "da", "do", "em", "of", "in"}


def words(text: str) -> list[str]:
    """In lower case, without accents or punctuation. The sign of a currency counts as a word."""
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return re.findall(r"[^\W_]+|[$€£%]|\+/-", unaccented)


@lru_cache(maxsize=4096)
def normalized(text: str) -> str:
    """`Saldo Inicial (R$)` and `saldo_inicial` are both `saldoinicial`."""
    kept = words(_IN_REAIS.sub("", unicodedata.normalize("NFKC", text).casefold()))
    return "".join(word for word in kept if word not in _FILLERS)


def find_columns(
    cells: Sequence[str], aliases: Mapping[str, Sequence[str]], ignored: Collection[str]
) -> dict[str, int]:
    """Where each name of `aliases` is. Its own spelling wins, and then the earliest alias."""
    unwanted = {normalized(name) for name in ignored}
    free = {
        normalized(cell): index
        for index, cell in enumerate(cells)
        if normalized(cell) not in unwanted
    }
    indexes = {name: free.pop(normalized(name)) for name in aliases if normalized(name) in free}
    for name, spellings in aliases.items():
        found = [each for each in map(normalized, spellings) if each in free]
        if found and name not in indexes:
            indexes[name] = free.pop(found[0])
    return indexes
