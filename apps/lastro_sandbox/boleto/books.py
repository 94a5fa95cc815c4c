"""What the clearing house does with an order, and whether it answers the bank."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection
from typing import Literal

from lastro.brasilia import accounting_date
from lastro.errors import NotFound
from lastro_rails.boleto.clearing import MAX_ITEMS, Order, Outcome, Return
from lastro_sandbox.boleto import registry
from lastro_sandbox.boleto.control import USUAL_REASON, Fate
from lastro_sandbox.control import StatementLine

_ORDER_IS_LOST = (Fate.LOST, Fate.MUTE)
_NEVER_ANSWERED = (Fate.SILENT, Fate.MUTE)


def pay(db: Connection, order: Order, now: datetime) -> Outcome | None:
    """None if the house is to give no answer."""
    terms = registry.terms_of(db, order.barcode)
    db.execute(
        "INSERT OR IGNORE INTO orders (key, barcode) VALUES (?, ?)", (order.key, order.barcode)
    )
    if terms.fate in _ORDER_IS_LOST:
        return None
    if earlier := _outcome_of(db, order.key):
        return None if terms.fate in (Fate.LATE, Fate.SILENT) else earlier

    quote = registry.quote(db, order.barcode, terms, accounting_date(now))
    if quote.refusal:
        return _decide(db, order.key, "refused", now, quote.refusal)
    if not quote.min_cents <= order.amount_cents <= quote.max_cents:
        return _decide(db, order.key, "refused", now, "WRONG_AMOUNT")
    if terms.fate == Fate.REFUSED:
        return _decide(db, order.key, "refused", now, "BENEFICIARY_REFUSED")
    outcome = _decide(db, order.key, "paid", now, amount_cents=order.amount_cents)
    db.execute("REPLACE INTO paid (barcode, key) VALUES (?, ?)", (order.barcode, order.key))
    if terms.fate == Fate.RETURNED:
        send_back(db, order.barcode, USUAL_REASON, 0, now)
    return None if terms.fate in (Fate.FLAKY, Fate.LATE, Fate.SILENT) else outcome


def cancel(db: Connection, key: str, now: datetime) -> Outcome | None:
    if (barcode := barcode_of(db, key)) and registry.terms_of(db, barcode).fate in _NEVER_ANSWERED:
        return None
    return _outcome_of(db, key) or _decide(db, key, "cancelled", now)


def barcode_of(db: Connection, key: str) -> str | None:
    row = db.execute("SELECT barcode FROM orders WHERE key = ?", (key,)).fetchone()
    return row["barcode"] if row else None


def _outcome_of(db: Connection, key: str) -> Outcome | None:
    row = db.execute("SELECT status, time, refusal FROM outcomes WHERE key = ?", (key,)).fetchone()
    if row is None:
        return None
    return Outcome(key, row["status"], datetime.fromisoformat(row["time"]), row["refusal"])


def send_back(db: Connection, barcode: str, reason: str, amount_cents: int, now: datetime) -> str:
    """The boleto is then owed again."""
    query = "SELECT key, amount_cents FROM paid JOIN outcomes USING (key) WHERE barcode = ?"
    if (row := db.execute(query, (barcode,)).fetchone()) is None:
        raise NotFound("the clearing house holds no payment of this boleto")
    key, paid_cents = row["key"], row["amount_cents"]
    reference = f"R{secrets.token_hex(8).upper()}"
    db.execute("DELETE FROM paid WHERE barcode = ?", (barcode,))
    db.execute(
        "INSERT INTO returns (reference, key, amount_cents, time, reason) VALUES (?, ?, ?, ?, ?)",
        (reference, key, amount_cents or paid_cents, now.isoformat(), reason),
    )
    return reference


def returns(db: Connection, acknowledged: Sequence[str]) -> list[Return]:
    db.executemany(
        "UPDATE returns SET acknowledged = 1 WHERE reference = ?",
        [(reference,) for reference in acknowledged],
    )
    rows = db.execute(
        """SELECT reference, key, amount_cents, time, reason FROM returns
           WHERE NOT acknowledged ORDER BY time LIMIT ?""",
        (MAX_ITEMS,),
    )
    return [
        Return(reference, key, cents, datetime.fromisoformat(time), reason)
        for reference, key, cents, time, reason in rows
    ]


def statement(db: Connection) -> list[StatementLine]:
    rows = db.execute(
        """SELECT key AS reference, time, -amount_cents AS cents FROM outcomes WHERE status = 'paid'
           UNION ALL SELECT reference, time, amount_cents FROM returns ORDER BY time, cents"""
    )
    return [
        StatementLine(reference, accounting_date(datetime.fromisoformat(time)), cents)
        for reference, time, cents in rows
    ]


def _decide(
    db: Connection,
    key: str,
    status: Literal["paid", "refused", "cancelled"],
    now: datetime,
    refusal: str = "",
    amount_cents: int = 0,
) -> Outcome:
    row = key, status, now.isoformat(), refusal, amount_cents
    db.execute(
        "INSERT INTO outcomes (key, status, time, refusal, amount_cents) VALUES (?, ?, ?, ?, ?)",
        row,
    )
    return Outcome(key, status, now, refusal)
