"""Finds whose incoming money is, and what we will answer."""

from collections.abc import Sequence

from msgspec.structs import replace

from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.adapters.pix.fraud import FraudCheck
from lastro_payments.domain import screening
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix.receiving import IncomingOrder
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.domain.screening import number_of
from lastro_payments.store.customers import Customers
from lastro_payments.store.payments import PaymentQueries

_PERHAPS_STALE = {"AC03", "AC06"}
"""The account may have just been opened, or unblocked."""


class Screener:
    def __init__(
        self,
        customers: Customers,
        payments: PaymentQueries,
        fraud: FraudCheck | None,
        rules: PaymentRules,
    ) -> None:
        self._customers = customers
        self._payments = payments
        self._fraud = fraud
        self._rules = rules

    async def screen(self, arrivals: Sequence[IncomingOrder]) -> list[Payment]:
        """Each arrival as a payment that is yet to be recorded, with our objection if any."""
        payments = await self._screen(arrivals)
        if any(p.reject_code in _PERHAPS_STALE for p in payments):
            await self._customers.catch_up()
            payments = await self._screen(arrivals)
        if self._fraud:
            passed = {i: p for i, p in enumerate(payments) if not (p.reject_code or p.is_return)}
            findings = await self._fraud.judge(list(passed.values()))
            for (index, payment), (reject_code, block) in zip(
                passed.items(), findings, strict=True
            ):
                block |= payment.precautionary
                payments[index] = replace(payment, reject_code=reject_code, precautionary=block)
        return payments

    async def _screen(self, arrivals: Sequence[IncomingOrder]) -> list[Payment]:
        orders = await self._orders([a for a in arrivals if not a.order.pix.return_reason])
        returns = await self._returns([a for a in arrivals if a.order.pix.return_reason])
        each = iter(orders), iter(returns)
        return [next(each[bool(arrival.order.pix.return_reason)]) for arrival in arrivals]

    async def _orders(self, arrivals: Sequence[IncomingOrder]) -> list[Payment]:
        if not arrivals:
            return []
        details = [arrival.order.pix for arrival in arrivals]
        customers = await self._customers.by_number({number_of(pix.payee)[1] for pix in details})
        listed = await self._customers.restrictions({pix.payer.holder.tax_id for pix in details})
        payments = []
        for arrival, pix in zip(arrivals, details, strict=True):
            customer = customers.get(number_of(pix.payee))
            restriction = listed.get(pix.payer.holder.tax_id, pb.RESTRICTION_UNSPECIFIED)
            found = screening.screen(customer, pix, arrival.amount_cents, restriction, self._rules)
            payments.append(arrival.payment(customer.account_id if customer else "", "", *found))
        return payments

    async def _returns(self, arrivals: Sequence[IncomingOrder]) -> list[Payment]:
        """What depends on the original's state is examined later, under its lock."""
        if not arrivals:
            return []
        originals = await self._payments.by_reference({a.order.pix.end_to_end_id for a in arrivals})
        customers = await self._customers.by_id({each.account_id for each in originals.values()})
        payments = []
        for arrival in arrivals:
            original = originals.get((arrival.order.pix.end_to_end_id, pb.DIRECTION_OUT))
            if original is None or original.on_us != arrival.on_us:
                payments.append(arrival.payment("", "", "", False))
            else:
                reject_code = screening.screen_account(customers.get(original.account_id))
                ids = original.account_id, original.payment_id
                payments.append(arrival.payment(*ids, reject_code, False))
        return payments
