"""What clients were told, against what the logs hold."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from typing import Any

from lastro.accounts.errors import NotYourAccount, PersonNotAllowed
from lastro.accounts.posting_ids import posting_id
from lastro.errors import Rejected, Transient
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.logs import Row
from lastro_dev.chaos.history import REQUEST_PREFIX, Call

_SERVICES_WITH_COMMANDS = ("accounts", "payments")
_ACCESS_DENIED = (NotYourAccount, PersonNotAllowed)
"""What the ledger, and payments, say in place of a stored refusal that they hide."""


def each_request_has_one_answer(evidence: Evidence) -> Iterator[str]:
    for call in evidence.calls:
        # Nobody can repeat a lost item whose request id the client chose and never showed.
        if call.status == "unknown" and (call.can_be_repeated or not call.lost):
            yield f"{call.name} never got an answer"
        for error in call.errors:
            if not isinstance(error, Rejected | Transient):
                yield f"{call.name} failed inside: {error.message}"
        if not call.kind.startswith(_SERVICES_WITH_COMMANDS):
            continue
        # A stored refusal is not shown again to a person who has since lost their permissions.
        refusals = call.refusals[:1]
        refusals += [each for each in call.refusals[1:] if not isinstance(each, _ACCESS_DENIED)]
        if (
            len({*map(_without_replay_flag, call.answers), *(error.reason for error in refusals)})
            > 1
        ):
            yield f"{call.name} got different answers: {call.answers} {refusals}"
        if sum(not answer.replayed for answer in call.answers) > 1:
            yield f"{call.name} was answered as new more than once"


def done_happened_once_and_refused_never(evidence: Evidence) -> Iterator[str]:
    effects: dict[str, list[tuple[Row, int]]] = defaultdict(list)
    for row, fact in evidence.ledger:
        if row.cause.startswith(REQUEST_PREFIX):
            effects[row.cause].append((row, cents_of(row, fact)))
    for row in evidence.logs["payments"].rows:
        if row.cause.startswith(REQUEST_PREFIX):
            effects[row.cause].append((row, row.amount_cents))

    for call in evidence.done(*_SERVICES_WITH_COMMANDS):
        if not call.chose_its_id:
            continue  # The rule for batches finds its fact.
        found = effects.pop(call.request_id, [])
        if len(found) != 1:
            yield f"{call.name} was acknowledged, and happened {len(found)} times"
            continue
        ((row, cents),) = found
        if not is_as_asked(call, row, cents):
            yield f"{call.name} asked for {call.cents} cents, and its fact is {row}"
    for request_id in effects:
        yield f"{request_id} was never acknowledged, and happened"


def cents_of(row: Row, fact: Any) -> int:
    """What a fact of the ledger posted, or else what it held."""
    return row.amount_cents or int(getattr(fact, "held_cents", 0))


def is_as_asked(call: Call, row: Row, cents: int) -> bool:
    answer = call.answer
    if call.cents is not None and call.account_id not in (row.key, row.counterparty):
        return False
    if hasattr(answer, "posting_id") and answer.posting_id != posting_id(row):
        return False
    return call.cents in (None, cents) and getattr(answer, "payment_id", row.key) == row.key


def _without_replay_flag(answer: Any) -> bytes:
    answer = copy(answer)
    answer.replayed = False
    return bytes(answer.SerializeToString())
