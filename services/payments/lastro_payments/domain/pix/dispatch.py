"""What may go to the SPI now, and the fact that is committed before it does."""

from datetime import datetime
from typing import Any

from lastro.payments import states
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import MessageRef
from lastro_payments.domain import sending
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix import receiving
from lastro_payments.domain.pix.operations import SpiOperation
from lastro_payments.domain.rules import PaymentRules
from lastro_runtime.domain import UnitOfWork


def is_due(
    item: Payment | SpiOperation, now: datetime, rules: PaymentRules, *, again: bool
) -> bool:
    """`again` means that the fate of its last message is unknown: the only cause for another."""
    if isinstance(item, SpiOperation):
        return item.pending and (again or not item.sent)
    if not item.outbound:
        return receiving.may_answer(item, now, rules, again=again)
    return (again or item.state == states.RESERVED) and sending.may_send(item, now, rules)


def commit(
    unit: UnitOfWork[Any], item: Payment | SpiOperation, message: MessageRef, rules: PaymentRules
) -> None:
    if isinstance(item, SpiOperation):
        unit.record(item.key, facts.RequestSent(message=message))
    elif item.outbound:
        sending.commit_attempt(unit, item, message)
    else:
        receiving.commit_answer(unit, item, message, rules)
