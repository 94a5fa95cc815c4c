"""Brings payments' older facts up to today's shape, whenever they are read."""

from lastro.payments import events, ledger_actions, states
from lastro.payments.ledger_actions import LedgerAction
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.facts_pb2 import LEDGER_ACTION_UNSPECIFIED, PaymentTransitioned


def complete_transition(fact: PaymentTransitioned) -> None:
    """Fills in what a transition left implicit before it had a `ledger_action`.

    This describes facts that are already stored, so a new state or action never changes it.
    """
    if fact.ledger_action == LEDGER_ACTION_UNSPECIFIED:
        if fact.direction == pb.DIRECTION_OUT:
            fact.ledger_action = _outbound_action(fact)
        else:
            fact.ledger_action = _inbound_action(fact)
        fact.outcome = states.outcome_of(fact.state)
        fact.may_hold = states.may_hold(fact.state)


def _outbound_action(fact: PaymentTransitioned) -> LedgerAction:
    settled = fact.state == states.SETTLED
    if fact.suspense_reference:
        return ledger_actions.PAY_FROM_SUSPENSE if settled else ledger_actions.NONE
    if fact.precautionary:
        return ledger_actions.CAPTURE_BLOCK if settled else ledger_actions.NONE
    if settled:
        return ledger_actions.CAPTURE
    if fact.state == states.VALIDATED:
        return ledger_actions.HOLD_FOR_BANK if fact.by_bank else ledger_actions.HOLD
    if fact.event == events.HOLD_REFUSED:
        return ledger_actions.RELEASE_IF_HELD
    if fact.state == states.REJECTED and fact.previous_state != states.SCHEDULED:
        return ledger_actions.RELEASE
    return ledger_actions.NONE


def _inbound_action(fact: PaymentTransitioned) -> LedgerAction:
    if fact.state == states.SETTLED and fact.rail == pb.RAIL_BOLETO:
        return ledger_actions.REVERSE
    if fact.state == states.SETTLED:
        return ledger_actions.CREDIT_AND_HOLD if fact.precautionary else ledger_actions.CREDIT
    if fact.event == events.BLOCK_RELEASED:
        return ledger_actions.RELEASE
    return ledger_actions.NONE
