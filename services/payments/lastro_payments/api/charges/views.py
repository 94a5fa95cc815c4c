"""A charge as callers see it: what its facts store, and what follows from that."""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from datetime import datetime

from lastro.brasilia import accounting_date
from lastro.payments import due_dates
from lastro.payments.due_dates import BusinessDays
from lastro.payments.v1 import charge_resources_pb2 as pb
from lastro.payments.v1.resources_pb2 import OUTCOME_FAILED, Payment
from lastro.people import same_person
from lastro.tax_ids import mask_tax_ids_in
from lastro_payments.adapters.charges.codes import ChargeCodes
from lastro_payments.api.privacy import mask_party, mask_payment
from lastro_payments.api.views import payment_view
from lastro_payments.domain.charges import states
from lastro_payments.domain.charges.aggregates import Charge
from lastro_payments.store.charges.queries import ChargeQueries
from lastro_payments.store.payments import PaymentQueries
from lastro_rails.calendars import NATIONAL
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext


class ChargeViews:
    def __init__(
        self, charges: ChargeQueries, payments: PaymentQueries, codes: ChargeCodes, clock: Clock
    ) -> None:
        self._charges = charges
        self._payments = payments
        self._codes = codes
        self._clock = clock

    def complete(self, charge: pb.Charge, key: str, now: datetime) -> None:
        """Adds what follows from the stored fields and the state alone."""
        charge.charge_id, charge.br_code = key, self._codes.br_code(charge)
        if charge.HasField("location"):
            charge.location.txid, charge.location.account_id = charge.txid, charge.account_id
        set_expiry(charge, now, NATIONAL)
        if charge.state == pb.CHARGE_STATE_ACTIVE:
            charge.amount.CopyFrom(amount_asked(charge, now, NATIONAL))

    async def with_payments(
        self, charges: Mapping[str, Charge], context: CallContext
    ) -> list[pb.Charge]:
        """In the order given."""
        payment_ids = [charge.payment_id for charge in charges.values() if charge.payment_id]
        payments = await self._read_with_returns(payment_ids, context)
        returns = defaultdict(list)
        for each in payments.values():
            returns[each.original_payment_id].append(each)

        now, views = self._clock.now(), []
        for key, charge in charges.items():
            view, payment = copy(charge.issued), payments.get(charge.payment_id)
            if payment and charge.paid_amount and payment.outcome != OUTCOME_FAILED:
                view.state = states.state_for_payee(payment.state)
                view.amount.CopyFrom(charge.paid_amount)
                view.payment.CopyFrom(payment)
                view.returns.extend(returns[payment.payment_id])
            self.complete(view, key, now)
            mask_holder(view, context)
            views.append(view)
        return views

    async def _read_with_returns(
        self, payment_ids: list[str], context: CallContext
    ) -> dict[str, Payment]:
        if not payment_ids:
            return {}
        versions = await self._charges.versions_with_returns(payment_ids)
        histories = await self._payments.histories(versions)
        payments = [payment_view(history, timeline=True) for history in histories]
        if context.customer:
            for payment in payments:
                mask_payment(payment, context.customer)
        return {payment.payment_id: payment for payment in payments}


def mask_holder(charge: pb.Charge, context: CallContext) -> None:
    """From a customer who only has a permission on the account."""
    if context.customer and not same_person(context.customer, charge.payee.party.tax_id):
        mask_party(charge.payee.party)
        charge.terms.key = mask_tax_ids_in(charge.terms.key)


def set_expiry(charge: pb.Charge, now: datetime, calendar: BusinessDays) -> None:
    expire_time = states.expire_time(charge, calendar)
    charge.expire_time.FromDatetime(expire_time)
    charge.expired = charge.state == pb.CHARGE_STATE_ACTIVE and now >= expire_time


def amount_asked(charge: pb.Charge, now: datetime, calendar: BusinessDays) -> pb.ChargeAmount:
    """Today or, once it has expired, on its last day."""
    terms = charge.terms
    if charge.kind == pb.CHARGE_KIND_DUE_DATE:
        day = min(accounting_date(now), due_dates.last_day(terms, calendar))
        return due_dates.amount_on(terms, day, calendar)
    cash_cents = terms.saque.amount_cents + terms.troco.amount_cents
    return pb.ChargeAmount(
        final_cents=terms.amount_cents + cash_cents,
        original_cents=terms.amount_cents,
        cash_cents=cash_cents,
    )
