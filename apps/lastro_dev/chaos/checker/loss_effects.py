"""Exactly what lost facts change in the other rules' sums. With no loss, each result is empty."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from lastro.payments.v1.facts_pb2 import VerdictContradicted
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.facts import Payment
from lastro_dev.chaos.checker.logs import Row, without_id_suffix

_STAND_IN = "missing-leg:"
_MISSING = (pb.BREAK_KIND_MISSING_HERE, pb.BREAK_KIND_OUTCOME)
"""The second is raised instead if the counterparty's verdict on it came too."""

Line = tuple[str, int]


class Leg(NamedTuple):
    """What a caller's command, or the delivery of its transfer, posted to one account."""

    row: Row
    command: Row | None
    """The command's first fact, or None if it is not in the same history."""
    command_id: str


def completed_posting_id(row: Row) -> str:
    """Its own posting or, if it is suspense in the place of a lost leg, the posting of that leg."""
    if row.subject.startswith(_STAND_IN):
        return without_id_suffix(row.subject.removeprefix(_STAND_IN))
    return row.posting_id


def booked_lines(evidence: Evidence, book: str) -> list[Line]:
    return [
        (fact.memo.rail_reference, -row.amount_cents)
        for row, fact in evidence.ledger
        if row.amount_cents and row.book == book
    ]


def unbooked_lines(evidence: Evidence, book: str) -> list[Line]:
    """The counterparty's lines whose facts were lost here, and that a break names to the cent."""
    loss = evidence.loss
    # A boleto that is sent back has a new reference, which no lost fact can have.
    sent_back = {
        word for each in unrecognized(evidence) for word in re.findall(r"\w+", each.detail)
    }
    missing = Counter(evidence.statements[book]) - Counter(booked_lines(evidence, book))
    return [
        (reference, cents)
        for reference, cents in missing
        if any(loss.explains(reference, kind, cents) for kind in _MISSING)
        or (reference in sent_back and loss.is_named(reference, pb.BREAK_KIND_MISSING_HERE, cents))
    ]


def unrecognized(evidence: Evidence) -> list[VerdictContradicted]:
    """What counterparties said of payments that the bank had lost, and so did not know."""
    said = (fact for _, fact in evidence.payments_log if isinstance(fact, VerdictContradicted))
    return [each for each in said if not each.state and evidence.loss.mentions(each.rail_reference)]


def lines_to_book(evidence: Evidence, book: str) -> list[Line]:
    lines = Counter(evidence.statements[book]) - Counter(unbooked_lines(evidence, book))
    return list(lines.elements())


def payments_lost_whole(evidence: Evidence) -> list[Payment]:
    kept = {(each.last.rail_reference, each.last.direction) for each in evidence.payments}
    lost = evidence.loss.payments
    return [each for each in lost if (each.last.rail_reference, each.last.direction) not in kept]


def moved_by_lost_payments(evidence: Evidence) -> Counter[str]:
    """A Pix between customers has no counterparty. If it was lost, what it had posted stands."""
    posted = set(_rail_legs(evidence.ledger).values())
    on_us = [each for each in evidence.payments if each.last.on_us and each.succeeded]
    counted = {(each.last.rail_reference, each.last.direction) for each in on_us}
    moved: Counter[str] = Counter()
    for payment in evidence.loss.payments:
        reference, cents = payment.last.rail_reference, payment.signed_cents
        is_uncounted = (reference, payment.last.direction) not in counted
        is_posted = (reference, payment.account_id, cents) in posted
        if payment.last.on_us and payment.succeeded and is_uncounted and is_posted:
            moved[payment.account_id] += cents
    return moved


def moved_by_partly_lost_postings(evidence: Evidence) -> Counter[str]:
    """The kept legs of lost commands, less the lost legs of kept ones."""
    moved: Counter[str] = Counter()
    for leg in kept_without_command(evidence):
        moved[leg.row.key] += leg.row.amount_cents
    for leg in lost_legs(evidence):
        if leg.command and not is_lost(evidence, leg.command):
            moved[leg.row.key] -= leg.row.amount_cents
    return moved


def lost_legs(evidence: Evidence) -> list[Leg]:
    """Those that nothing will make again. A transfer whose debit was kept must still end."""
    if not (lost := evidence.loss.rows["accounts"]):
        return []
    return [
        leg
        for leg in _legs(lost, [*evidence.logs["accounts"].rows, *lost])
        if leg.command
        if leg.row.posting_id == leg.command_id or is_lost(evidence, leg.command)
    ]


def lost_rail_legs(evidence: Evidence) -> list[Row]:
    """Those of the rails' lost postings that were not made again."""
    posted = set(_rail_legs(evidence.ledger).values())
    return [row for row, leg in _rail_legs(evidence.loss.ledger).items() if leg not in posted]


def _rail_legs(ledger: Iterable[tuple[Row, Any]]) -> dict[Row, tuple[str, str, int]]:
    return {
        row: (fact.memo.rail_reference, row.key, row.amount_cents)
        for row, fact in ledger
        if row.amount_cents and row.caller in ("payments", "cards")
    }


def kept_without_command(evidence: Evidence) -> list[Leg]:
    rows = evidence.logs["accounts"].rows
    lost = {row.posting_id for row in evidence.loss.rows["accounts"] if row.was_requested}
    return [leg for leg in _legs(rows, rows) if not leg.command and leg.command_id in lost]


def is_lost(evidence: Evidence, row: Row) -> bool:
    return row.hash in evidence.loss.hashes


def left_by_loss(evidence: Evidence, book: str) -> dict[str, int]:
    """What lies in transit or in suspense for want of a lost fact, by its break's reference."""
    first_facts = _first_facts(evidence.logs["accounts"].rows)
    left: Counter[str] = Counter()
    for row, fact in evidence.ledger:
        if row.book == book and row.amount_cents:
            reference = without_id_suffix(fact.memo.rail_reference)
            left[reference or _command_id(row, first_facts)] += row.amount_cents
    return {name: cents for name, cents in left.items() if cents and _is_named(evidence, name)}


def _is_named(evidence: Evidence, name: str) -> bool:
    kinds = pb.BREAK_KIND_LOST_POSTING, pb.BREAK_KIND_IN_TRANSIT, pb.BREAK_KIND_SUSPENSE
    return any(evidence.loss.explains(name, kind) for kind in kinds)


def _legs(rows: Iterable[Row], history: Iterable[Row]) -> list[Leg]:
    first_facts, legs = _first_facts(history), []
    for row in rows:
        command_id = _command_id(row, first_facts)
        command = first_facts.get(command_id)
        is_reaction = command is not None and not command.was_requested
        if row.amount_cents and not is_reaction:
            legs.append(Leg(row, command, command_id))
    return legs


def _first_facts(rows: Iterable[Row]) -> dict[str, Row]:
    """By posting id. Where a position was used again, the later row of `rows` has it."""
    return {row.posting_id: row for row in rows if row.digest and not row.is_recovery_fact}


def _command_id(row: Row, first_facts: dict[str, Row]) -> str:
    """A transfer's delivery, or its way back, is caused by the posting that sent it."""
    first = first_facts.get(row.posting_id, row)
    if first.cause.startswith("@accounts/"):
        return without_id_suffix(first.cause.removeprefix("@"))
    return row.posting_id
