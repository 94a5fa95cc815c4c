"""What the facts about one hold, or about one posting, add up to."""

from google.protobuf.message import Message
from msgspec import Struct
from msgspec.structs import replace

from lastro.accounts.v1 import facts_pb2 as facts
from lastro_runtime.domain import Record, Summarizer


class HoldSummary(Struct, frozen=True, array_like=True):
    placed: facts.HoldPlaced | None = None
    held_cents: int = 0
    voided_by: frozenset[str] = frozenset()
    """Callers who released or captured it before it was placed."""


class PostingSummary(Struct, frozen=True, array_like=True):
    received: bool = False
    """Whether it is a transfer from another database that has been credited here."""
    reversed_cents: int = 0
    proposal: facts.AdjustmentProposed | None = None
    proposer: str = ""
    approved: bool = False


def _evolve_hold(hold: HoldSummary, _: Record, fact: Message) -> HoldSummary:
    match fact:
        case facts.HoldPlaced():
            return HoldSummary(
                hold.placed or fact, hold.held_cents + fact.held_cents, hold.voided_by
            )
        case facts.HoldReleased() | facts.HoldCaptured() if fact.held_cents:
            return replace(hold, held_cents=hold.held_cents + fact.held_cents)
        case facts.HoldReleased() | facts.HoldCaptured():
            return replace(hold, voided_by=hold.voided_by | {fact.owner})
    return hold


def _evolve_posting(posting: PostingSummary, record: Record, fact: Message) -> PostingSummary:
    match fact:
        case facts.TransferReceived():
            return replace(posting, received=True)
        case facts.Reversed():
            cents = posting.reversed_cents + abs(record.amount_cents)
            return replace(posting, reversed_cents=cents)
        case facts.TransferRefused():
            return replace(posting, reversed_cents=posting.reversed_cents - fact.amount_cents)
        case facts.AdjustmentProposed():
            return replace(posting, proposal=fact, proposer=record.person)
        case facts.Adjusted():
            return replace(posting, approved=True)
    return posting


HOLDS = Summarizer(HoldSummary(), _evolve_hold)
POSTINGS = Summarizer(PostingSummary(), _evolve_posting)
