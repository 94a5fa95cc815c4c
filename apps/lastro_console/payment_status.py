"""Where a payment's money is now, and what to tell the customer."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from google.protobuf.message import Message

from lastro.accounts.v1.facts_pb2 import HoldCaptured, HoldPlaced, HoldReleased, SentToSuspense
from lastro.money import format_reais
from lastro.payments import states
from lastro.payments.v1.resources_pb2 import (
    DIRECTION_OUT,
    OUTCOME_FAILED,
    OUTCOME_SUCCEEDED,
    RAIL_BOLETO,
    Payment,
)

START, MIDDLE, END = 0, 1, 2
"""The three stops that `route_of` names."""

_HOLD_ENDINGS = frozenset({HoldReleased, HoldCaptured})
_TONES = {
    "good": "SETTLED CREDITED CAPTURED ACTIVE EXPLAINED RESOLVED",
    "bad": "REJECTED DECLINED",
    "warn": "INDETERMINATE BLOCKED FROZEN",
    "busy": "INITIATED VALIDATED RESERVED SENT RECEIVED ACCEPTED PENDING AUTHORIZED",
}


def tone(state: str) -> str:
    """The CSS class that colours a state of a payment, a card, a purchase or a break."""
    return next((name for name, members in _TONES.items() if state in members.split()), "plain")


@dataclass(frozen=True)
class PaymentStatus:
    stops: tuple[int, ...]
    """Which stops of its route may have the money."""
    headline: str
    explanation: str
    portuguese: str
    """What to tell the customer, which `english` translates for the operator."""
    english: str


# fmt: off
_WAIT = ("Seu pagamento de {amount} está em andamento. Não pague de novo.",
         "Your payment of {amount} is under way. Do not pay again.")
_COMING = ("Um pagamento de {amount} está a caminho e será creditado quando for confirmado.",
           "A payment of {amount} is on its way, and will be credited once confirmed.")
_UNHELD = PaymentStatus((START,), "Still in the customer's account",
                   "The ledger has yet to confirm the hold. Nothing has been sent.", *_WAIT)
_UNSETTLED = PaymentStatus((START,), "Still at the payer's bank",
                      "The order has arrived. Nothing is credited until it settles.", *_COMING)
_OUT = {
    states.INITIATED: _UNHELD,
    states.VALIDATED: _UNHELD,
    states.SCHEDULED: PaymentStatus(
        (START,), "Still in the customer's account", "It waits for its time. Nothing is held.",
        "Seu pagamento de {amount} está agendado. Tenha saldo na data.",
        "Your payment of {amount} is scheduled. Keep enough in the account for that day."),
    states.CANCELLED: PaymentStatus(
        (START,), "In the customer's account", "It was called off before it ran.",
        "O agendamento foi cancelado. Nada foi debitado.",
        "The scheduled payment was cancelled. Nothing was debited."),
    states.RESERVED: PaymentStatus(
        (MIDDLE,), "Held in the customer's account", "The order has not left yet.", *_WAIT),
    states.SENT: PaymentStatus(
        (MIDDLE, END), "Held, while we wait for the verdict",
        "The order has left, so the payee may already have the money.", *_WAIT),
    states.INDETERMINATE: PaymentStatus(
        (MIDDLE, END), "Held, until we know whether it settled",
        "The verdict is overdue. The reconciler is looking for proof, and no clock frees the hold.",
        "Ainda estamos confirmando seu pagamento de {amount}. Não pague de novo: se ele não tiver "
        "sido concluído, o valor volta a ficar disponível.",
        "We are still confirming your payment of {amount}. Do not pay again: if it did not go "
        "through, the money will be available again."),
    states.REJECTED: PaymentStatus(
        (START,), "In the customer's account", "It was rejected, and no money moved.",
        "{reason_pt} Nada foi debitado.", "{reason_en} Nothing was debited."),
    states.SETTLED: PaymentStatus(
        (END,), "With the payee", "It settled, for good.",
        "Seu pagamento de {amount} foi concluído.", "Your payment of {amount} went through."),
    states.PARTIALLY_RETURNED: PaymentStatus(
        (START, END), "Partly with the payee", "It settled, and {returned} came back.",
        "Seu pagamento de {amount} foi concluído, e você recebeu {returned} de volta.",
        "Your payment of {amount} went through, and you got {returned} back."),
    states.RETURNED: PaymentStatus(
        (START,), "Back with the customer", "It settled, and all of it came back.",
        "Seu pagamento de {amount} foi devolvido.", "Your payment of {amount} was returned."),
}
_IN = {
    states.RECEIVED: _UNSETTLED,
    states.ACCEPTED: _UNSETTLED,
    states.INDETERMINATE: PaymentStatus(
        (START, MIDDLE), "At the payer's bank, or already at ours",
        "We accepted it, and the verdict is overdue. The reconciler is looking for proof.",
        "Ainda estamos confirmando um pagamento de {amount} para você. Se tiver sido concluído, "
        "o crédito é automático.",
        "We are still confirming a payment of {amount} to you. If it went through, you will be "
        "credited automatically."),
    states.REJECTED: PaymentStatus(
        (START,), "With the payer", "It was rejected, and no money moved.",
        "O pagamento de {amount} não foi concluído. O valor continua com quem pagou.",
        "The payment of {amount} did not go through. The payer still has the money."),
    states.SETTLED: PaymentStatus(
        (MIDDLE,), "At our bank, about to be credited", "It settled, and the ledger must post it.",
        "Recebemos {amount} para você. O crédito aparecerá em instantes.",
        "We have received {amount} for you. It will show in your account shortly."),
    states.CREDITED: PaymentStatus(
        (END,), "In the customer's account", "It settled, and the ledger has posted it.",
        "O valor de {amount} foi creditado na sua conta.",
        "{amount} was credited to your account."),
    states.BLOCKED: PaymentStatus(
        (END,), "In the customer's account, blocked", "It is under a precautionary block.",
        "O valor de {amount} está na sua conta, em bloqueio cautelar por até 72 horas.",
        "{amount} is in your account, under a precautionary block for up to 72 hours."),
    states.PARTIALLY_RETURNED: PaymentStatus(
        (START, END), "Partly with the customer", "It was credited, and {returned} went back.",
        "Você recebeu {amount}, e devolvemos {returned} a quem pagou.",
        "You received {amount}, and we returned {returned} to the payer."),
    states.RETURNED: PaymentStatus(
        (START,), "Back with the payer", "It was credited, and all of it went back.",
        "O valor de {amount} foi devolvido a quem pagou.", "{amount} was returned to the payer."),
}
_UNRELEASED = PaymentStatus(
    (MIDDLE,), "Held, about to be released", "It was rejected, and the ledger must free the hold.",
    "{reason_pt} O valor voltará a ficar disponível em instantes.",
    "{reason_en} The money will be available again shortly.")
_UNCAPTURED = replace(
    _OUT[states.SETTLED],
    explanation="It settled, but the account still shows it as held: the ledger must debit it.")
_IN_SUSPENSE = PaymentStatus(
    (MIDDLE,), "Sent to the bank's suspense account",
    "It settled, but the account was closed or unknown. Finance decides where it goes.",
    "Recebemos {amount}, mas não foi possível creditar a conta. O valor está guardado conosco.",
    "We received {amount} but could not credit the account. The money is safe with us.")
# For a state with no text of its own here, such as one newer than this program.
_BY_OUTCOME = {
    OUTCOME_SUCCEEDED: PaymentStatus(
        (), "It succeeded", "This console has no description of its state.",
        "O pagamento de {amount} foi concluído.", "The payment of {amount} went through."),
    OUTCOME_FAILED: PaymentStatus(
        (), "It failed", "This console has no description of its state.",
        "O pagamento de {amount} não foi concluído.",
        "The payment of {amount} did not go through."),
}
_PENDING = PaymentStatus(
    (), "It has not ended yet", "This console has no description of its state.",
    "O pagamento de {amount} está em andamento. Não é preciso repeti-lo.",
    "The payment of {amount} is under way. There is no need to repeat it.")
# fmt: on


def status_of(payment: Payment, ledger_facts: Collection[type[Message]]) -> PaymentStatus:
    """`ledger_facts` are the types of what the ledger has recorded about it."""
    outgoing = payment.direction == DIRECTION_OUT
    by_state = _OUT if outgoing else _IN
    found = by_state.get(payment.state) or _BY_OUTCOME.get(payment.outcome, _PENDING)
    still_held = HoldPlaced in ledger_facts and _HOLD_ENDINGS.isdisjoint(ledger_facts)
    if outgoing and payment.state == states.REJECTED and still_held:
        found = _UNRELEASED
    elif outgoing and payment.state == states.SETTLED and still_held:
        found = _UNCAPTURED
    elif not outgoing and SentToSuspense in ledger_facts:
        found = _IN_SUSPENSE
    fill = {
        "amount": format_reais(payment.amount_cents),
        "returned": format_reais(payment.returned_cents),
        "reason_pt": payment.reason.message_pt,
        "reason_en": payment.reason.message_en,
    }
    return replace(
        found,
        explanation=found.explanation.format_map(fill),
        portuguese=found.portuguese.format_map(fill),
        english=found.english.format_map(fill),
    )


def route_of(payment: Payment) -> tuple[str, str, str]:
    if payment.direction == DIRECTION_OUT:
        return "Customer", "On hold", "Beneficiary" if payment.rail == RAIL_BOLETO else "Payee"
    return "Payer", "Our bank", "Customer"
