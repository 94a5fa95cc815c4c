"""The ledger's side of a payment, on any rail. Its hold and its postings take the payment's id."""

from lastro.accounts.books import Book
from lastro.accounts.v1.facts_pb2 import Memo
from lastro.payments import events as on
from lastro.payments import states
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_accounts.domain import bank_returns, rails
from lastro_accounts.domain.account import Account, LedgerCommand
from lastro_runtime.consumers.reactor import Reactions
from lastro_runtime.domain import Record

_BOOKS = {pb.RAIL_PIX: Book.CONTA_PI, pb.RAIL_BOLETO: Book.BOLETO_SETTLEMENT}


def _on_transition(record: Record, fact: facts.PaymentTransitioned) -> LedgerCommand | None:
    return (_going_out if fact.direction == pb.DIRECTION_OUT else _coming_in)(record, fact)


def _going_out(record: Record, fact: facts.PaymentTransitioned) -> LedgerCommand | None:
    account_id, cents = record.counterparty, record.amount_cents
    if lies_under := fact.suspense_reference:  # It has no hold to place or to release.
        if fact.state != states.SETTLED:
            return None
        book, memo = _book(fact), _memo(fact)
        return bank_returns.pay_from_suspense(account_id, record.key, cents, book, memo, lies_under)
    if fact.state == states.SETTLED:
        hold = fact.original_payment_id if fact.precautionary else record.key
        return rails.capture(account_id, hold, cents, _book(fact), _memo(fact))
    if fact.precautionary:  # Its money is under the original's block, which outlives a failure.
        return None
    if fact.state == states.VALIDATED:
        place_hold = bank_returns.hold if fact.by_bank else rails.hold
        return place_hold(account_id, record.key, cents, _memo(fact))
    if fact.event == on.HOLD_REFUSED:
        return rails.release_if_held(account_id, record.key)
    if fact.state == states.REJECTED and fact.previous_state != states.SCHEDULED:
        return rails.release(account_id, record.key)
    return None


def _coming_in(record: Record, fact: facts.PaymentTransitioned) -> LedgerCommand | None:
    account_id, cents = record.counterparty, record.amount_cents
    if fact.state == states.SETTLED and fact.rail == pb.RAIL_BOLETO:
        original = fact.original_payment_id
        return rails.send_back(account_id, record.key, cents, _book(fact), _memo(fact), original)
    if fact.state == states.SETTLED:
        memo, held = _memo(fact), fact.precautionary
        return rails.settle(account_id, record.key, cents, _book(fact), memo, held=held)
    return rails.release(account_id, record.key) if fact.event == on.BLOCK_RELEASED else None


def _on_liquidity(record: Record, fact: facts.LiquidityMoved) -> LedgerCommand:
    grows, shrinks, text = Book.CONTA_PI, Book.RESERVES, "Conta PI top-up"
    if fact.direction == pb.LIQUIDITY_DIRECTION_WITHDRAWAL:
        grows, shrinks, text = Book.RESERVES, Book.CONTA_PI, "Conta PI withdrawal"
    memo = Memo(description=text, rail_reference=fact.rail_reference)
    return rails.move(record.key, record.key, fact.amount_cents, memo, debit=grows, credit=shrinks)


def _book(fact: facts.PaymentTransitioned) -> Book:
    return Book.IN_TRANSIT if fact.on_us else _BOOKS[fact.rail]


def _memo(fact: facts.PaymentTransitioned) -> Memo:
    return Memo(description=fact.description, rail_reference=fact.rail_reference)


REACTIONS: Reactions[Account] = {
    facts.PaymentTransitioned: _on_transition,
    facts.LiquidityMoved: _on_liquidity,
}
