"""The items of batches, found in the logs by their descriptions, whatever their request ids."""

from collections import defaultdict
from collections.abc import Iterator

from lastro.accounts.v1.facts_pb2 import Deposited, HoldPlaced, TransferSent, Withdrawn
from lastro.payments.v1.facts_pb2 import PaymentTransitioned
from lastro_dev.chaos.checker.commands import cents_of, is_as_asked
from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.facts import DecodedLog
from lastro_dev.chaos.checker.logs import Row

# Not a capture, which takes the description of its hold.
_FIRST_FACTS = (Deposited, Withdrawn, TransferSent, HoldPlaced)


def each_item_did_what_its_caller_was_told(evidence: Evidence) -> Iterator[str]:
    effects = effects_by_description(evidence.ledger, evidence.payments_log)
    for item in evidence.calls:
        if not item.batched:
            continue
        found = effects[item.request_id]
        if len(found) != (1 if item.answers else 0):
            yield f"{item.name} is {item.status} for its caller, and happened {len(found)} times"
        elif found:
            ((row, cents),) = found
            if not is_as_asked(item, row, cents):
                yield f"{item.name} asked for {item.cents} cents, and its fact is {row}"
        if item.batch_error and not item.lost:
            told = item.batch_error.details.get("request_id")
            if not told or told != item.fields.get("request_id"):
                yield f"{item.name} got {item.batch_error.reason} without its request id"
            elif any(row.cause != told for row, _ in found):
                yield f"{item.name} happened under another request id than its error gave"


def effects_by_description(
    ledger: DecodedLog, payments_log: DecodedLog
) -> dict[str, list[tuple[Row, int]]]:
    """The first fact of each command that a client asked for, and its amount."""
    effects = defaultdict(list)
    for row, fact in ledger:
        if row.was_requested and isinstance(fact, _FIRST_FACTS):
            effects[fact.memo.description].append((row, cents_of(row, fact)))
    for row, fact in payments_log:
        if row.was_requested and isinstance(fact, PaymentTransitioned):
            effects[fact.order.description].append((row, row.amount_cents))
    return effects
