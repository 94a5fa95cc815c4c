"""The bank's own books. Each has one account in every shard, such as `cash-a`."""

from enum import StrEnum


class Book(StrEnum):
    CASH = "cash"
    CONTA_PI = "conta-pi"
    RESERVES = "reserves"
    CARD_SETTLEMENT = "card-settlement"
    BOLETO_SETTLEMENT = "boleto-settlement"
    FEES = "fees"
    MIGRATION = "migration"
    IN_TRANSIT = "in-transit"
    SUSPENSE = "suspense"

    def in_shard_of(self, key: str) -> str:
        """This book's account in the shard of `key`."""
        return self + "-" + key[-1]


_BOOKS = {book.value: book for book in Book}


def book_of(account_id: str) -> Book | None:
    """None for a customer's account."""
    return _BOOKS.get(account_id[:-2])
