"""Seeing payments, on any rail."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from typing import Any

from lastro.accounts.errors import NotYourAccount
from lastro.errors import InvalidRequest
from lastro.ids import resolve_account
from lastro.payments import states
from lastro.payments.errors import PaymentNotFound
from lastro.payments.v1 import payments_pb2 as pb
from lastro.payments.v1 import resources_pb2 as resources
from lastro_payments.api.permissions import Permissions
from lastro_payments.api.privacy import mask_payment
from lastro_payments.api.views import payment_view
from lastro_payments.store.payments import UNFINISHED, Conditions, PaymentQueries
from lastro_payments.store.watchers import Watchers
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.rpc.paging import Text, decode_token, encode_token, page_size
from lastro_runtime.rpc.validation import read_time

_SUMMARY_PERIOD = timedelta(hours=24)
_MAX_AGE = timedelta(days=36_500)


class Reads:
    def __init__(
        self, payments: PaymentQueries, watchers: Watchers, permissions: Permissions, clock: Clock
    ) -> None:
        self._payments = payments
        self._watchers = watchers
        self._permissions = permissions
        self._clock = clock

    async def get_payment(
        self, request: pb.GetPaymentRequest, context: CallContext
    ) -> pb.GetPaymentResponse:
        key = await self._find(request.payment_id, context)
        version = await self._payments.version(key)
        return pb.GetPaymentResponse(payment=await self._view(key, version, context))

    async def watch_payment(
        self, request: pb.WatchPaymentRequest, context: CallContext
    ) -> AsyncIterator[pb.WatchPaymentResponse]:
        key, seen_version = await self._find(request.payment_id, context), 0
        async with aclosing(self._watchers.chances_of_change(key)) as chances:
            async for _ in chances:
                if (version := await self._payments.version(key)) <= seen_version:
                    continue
                if seen_version and context.customer:  # A watch can outlast the permission.
                    await self._find(key, context)
                payment, seen_version = await self._view(key, version, context), version
                yield pb.WatchPaymentResponse(payment=payment)
                if states.is_at_rest(payment.direction, payment.state):
                    return

    async def list_payments(
        self, request: pb.ListPaymentsRequest, context: CallContext
    ) -> pb.ListPaymentsResponse:
        size, token = page_size(request.page_size), request.page_token
        before = decode_token(token, tuple[datetime, Text]) if token else None
        conditions = {
            **self._conditions(request.filter),
            **await self._own_accounts_only(request, context),
        }
        rows = await self._payments.newest(conditions, before, size + 1)
        page, next_page_token = rows[:size], ""
        if len(rows) > size:
            next_page_token = encode_token((page[-1]["create_time"], page[-1]["payment_id"]))
        versions = {row["payment_id"]: row["version"] for row in page}
        histories = await self._payments.histories(versions)
        return pb.ListPaymentsResponse(
            payments=[_shown(history, context, timeline=False) for history in histories],
            next_page_token=next_page_token,
        )

    async def summarize_payments(
        self, request: pb.SummarizePaymentsRequest, _: CallContext
    ) -> pb.SummarizePaymentsResponse:
        now, chosen = self._clock.now(), request.filter
        bounded = chosen.account_id or chosen.HasField("start_time")
        since = None if bounded else now - _SUMMARY_PERIOD
        response = pb.SummarizePaymentsResponse()
        for row in await self._payments.groups(self._conditions(chosen), since):
            response.groups.add(
                rail=row["rail"],
                direction=row["direction"],
                state=row["state"],
                reason_code=row["reason_code"],
                count=row["count"],
                amount_cents=row["amount_cents"],
                oldest_age=max(now - row["oldest_time"], timedelta()),
            )
        return response

    async def _find(self, name: str, context: CallContext) -> str:
        """To a customer, a payment of anyone else's is one that does not exist."""
        if not context.customer:
            return (await self._payments.find(name)).payment_id
        for ref in await self._payments.find_all(name):
            if ref.account_id:
                with suppress(NotYourAccount):
                    await self._permissions.require_reader(ref.account_id, context)
                    return ref.payment_id
        raise PaymentNotFound(payment_id=name)

    async def _own_accounts_only(
        self, request: pb.ListPaymentsRequest, context: CallContext
    ) -> Conditions:
        """What keeps a customer's list to their own accounts."""
        if not context.customer:
            return {}
        if named := request.filter.account_id:
            await self._permissions.require_reader(resolve_account(named), context)
            return {}
        accounts = await self._permissions.accounts_of(context.customer)
        return {"account_id = any({})": [each.account_id for each in accounts]}

    async def _view(self, key: str, version: int, context: CallContext) -> resources.Payment:
        (history,) = await self._payments.histories({key: version})
        return _shown(history, context, timeline=True)

    def _conditions(self, chosen: pb.PaymentFilter) -> Conditions:
        given: dict[str, Any] = {
            "account_id = {}": chosen.account_id and resolve_account(chosen.account_id),
            "rail = {}": chosen.rail,
            "direction = {}": chosen.direction,
            "reason_code = {}": chosen.reason_code,
            "amount_cents >= {}": chosen.min_amount_cents,
            "amount_cents <= {}": chosen.max_amount_cents,
            "original_id = {} AND original_id <> ''": chosen.original_payment_id,
            "rail_reference = {}": chosen.rail_reference,
        }
        conditions = {term: value for term, value in given.items() if value}
        if chosen.HasField("start_time"):
            conditions["create_time >= {}"] = read_time(chosen.start_time, "start_time")
        if chosen.HasField("end_time"):
            conditions["create_time < {}"] = read_time(chosen.end_time, "end_time")
        if chosen.HasField("min_age"):
            if not 0 <= chosen.min_age.seconds <= _MAX_AGE.total_seconds():
                raise InvalidRequest("min_age must be between zero and a hundred years")
            conditions["state_time <= {}"] = self._clock.now() - chosen.min_age.ToTimedelta()
        if chosen.states or chosen.outcome:
            wanted = [
                state
                for state in resources.PaymentState.values()
                if state in (chosen.states or [state])
                and chosen.outcome in (resources.OUTCOME_UNSPECIFIED, states.outcome_of(state))
            ]
            # No index has the state, but whatever is pending is in the small work queue.
            pending = all(states.outcome_of(state) == resources.OUTCOME_PENDING for state in wanted)
            conditions["state = any({})" + (f" AND {UNFINISHED}" if pending else "")] = wanted
        return conditions


def _shown(history: Sequence[Record], context: CallContext, *, timeline: bool) -> resources.Payment:
    payment = payment_view(history, timeline=timeline)
    if context.customer:
        mask_payment(payment, context.customer)
    return payment
