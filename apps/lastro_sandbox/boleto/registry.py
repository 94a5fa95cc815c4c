"""The boletos that the house knows, and what each costs today."""

import secrets
from datetime import date, timedelta
from sqlite3 import Connection

import msgspec
from msgspec.structs import replace

from lastro.errors import InvalidRequest
from lastro.money import MAX_AMOUNT_CENTS
from lastro_rails.boleto import calendar, codes
from lastro_rails.boleto.clearing import Quote
from lastro_sandbox.boleto.control import Fate, Issue

BENEFICIARY = "Sandbox Beneficiary", "11222333000181"

_BANK_CODE, _POWER_AND_GAS = "999", 3
_USUAL_TERM = timedelta(days=7)
_FINE_PERCENT = 2
_INTEREST_DAYS = 3000
"""At 1% a month, by the day, the interest equals the amount after this long."""
_DECODER = msgspec.msgpack.Decoder(Issue)


def issue(db: Connection, terms: Issue, today: date) -> str:
    if terms.min_cents > (terms.max_cents or terms.min_cents):
        raise InvalidRequest("the minimum is above the maximum")
    due, number = terms.due_date or today + _USUAL_TERM, str(secrets.randbelow(10**25))
    if terms.utility:
        boleto = codes.for_utility(_POWER_AND_GAS, terms.amount_cents, number)
    else:
        boleto = codes.for_bank(_BANK_CODE, terms.amount_cents, due, number)
        if boleto.due_date(today) != due:
            raise InvalidRequest(f"{due} is too far from today for a due factor to name it")
    _save(db, boleto.barcode, replace(terms, due_date=due))
    return boleto.line


def terms_of(db: Connection, barcode: str) -> Issue:
    """A code that was issued elsewhere costs the amount that it states, and never falls due."""
    if row := db.execute("SELECT terms FROM boletos WHERE barcode = ?", (barcode,)).fetchone():
        return _DECODER.decode(row["terms"])
    return Issue(codes.Boleto(barcode).amount_cents)


def set_fate(db: Connection, barcode: str, fate: Fate) -> None:
    _save(db, barcode, replace(terms_of(db, barcode), fate=fate))


def quote(db: Connection, barcode: str, terms: Issue, today: date) -> Quote:
    if refusal := _refusal(db, barcode, terms, today):
        return Quote(barcode, refusal)
    face, due, fine, interest = terms.amount_cents, terms.due_date, 0, 0
    if due and calendar.is_past(due, today):
        fine, interest = face * _FINE_PERCENT // 100, face * (today - due).days // _INTEREST_DAYS
    least = most = face + fine + interest
    if not face or terms.min_cents or terms.max_cents:
        least, most = terms.min_cents or 1, terms.max_cents or MAX_AMOUNT_CENTS
    due = due or codes.Boleto(barcode).due_date(today)
    name, tax_id = BENEFICIARY
    return Quote(
        barcode,
        beneficiary_name=name,
        beneficiary_tax_id=tax_id,
        due_date=due,
        face_cents=face,
        fine_cents=fine,
        interest_cents=interest,
        min_cents=least,
        max_cents=most,
    )


def _refusal(db: Connection, barcode: str, terms: Issue, today: date) -> str:
    if terms.fate == Fate.UNREGISTERED:
        return "NOT_REGISTERED"
    paid_here = db.execute("SELECT 1 FROM paid WHERE barcode = ?", (barcode,)).fetchone()
    if (paid_here and not codes.Boleto(barcode).card_bill) or terms.fate == Fate.PAID:
        return "ALREADY_PAID"
    return "PAST_LIMIT" if calendar.is_past(terms.limit_date, today) else ""


def _save(db: Connection, barcode: str, terms: Issue) -> None:
    db.execute(
        "REPLACE INTO boletos (barcode, terms) VALUES (?, ?)",
        (barcode, msgspec.msgpack.encode(terms)),
    )
