"""What an account may send, and whose money the bank will not take."""

from collections.abc import Awaitable
from datetime import UTC

from lastro.accounts.v1.resources_pb2 import PERMISSION_MANAGE
from lastro.errors import BanksOwnAct
from lastro.ids import derive_id, resolve_account
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import payments_pb2 as pb
from lastro.people import same_person
from lastro.tax_ids import clean_tax_id
from lastro_payments.api.commands import command_rpc, fact_of, fail_unless_replayed
from lastro_payments.api.permissions import Permissions
from lastro_payments.domain import limits
from lastro_payments.domain.aggregates.allowance import Allowance
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext, Command, Record


class Limits:
    def __init__(
        self, payment_log: PaymentLog, permissions: Permissions, clock: Clock, rules: PaymentRules
    ) -> None:
        self._payment_log = payment_log
        self._permissions = permissions
        self._clock = clock
        self._rules = rules
        self.set_pix_limits = command_rpc(
            payment_log, self._set, _chosen, pb.SetPixLimitsResponse
        ).one
        self.restrict_payer = command_rpc(
            payment_log, self._restrict, lambda *_: None, pb.RestrictPayerResponse
        ).one

    async def get_pix_limits(
        self, request: pb.GetPixLimitsRequest, context: CallContext
    ) -> pb.GetPixLimitsResponse:
        key = resolve_account(request.account_id)
        await self._permissions.require_reader(key, context)
        state = await self._payment_log.read_state(key)
        allowance = state if isinstance(state, Allowance) else Allowance()
        now, chosen = self._clock.now(), allowance.chosen
        in_force = allowance.limits(now, self._rules)
        today_cents, tonight_cents = allowance.used(*limits.periods(now, self._rules))
        response = pb.GetPixLimitsResponse(
            limits=in_force,
            requested_limits=in_force,
            used_today_cents=today_cents,
            used_tonight_cents=tonight_cents,
        )
        if chosen is not None and now < chosen.raise_time.ToDatetime(UTC):  # A raise is waiting.
            response.requested_limits.CopyFrom(chosen.requested_limits)
            response.raise_time.CopyFrom(chosen.raise_time)
        return response

    def _set(self, request: pb.SetPixLimitsRequest, person: str) -> Awaitable[PaymentCommand]:
        key = request.account_id = resolve_account(request.account_id)
        asked = {field.name: value for field, value in request.ListFields() if field.has_presence}

        async def plan() -> PaymentCommand:
            await self._permissions.require_use(key, person, PERMISSION_MANAGE)
            return Command([key], lambda unit: limits.choose(unit, key, asked, self._rules))

        return fail_unless_replayed(key, plan())

    def _restrict(self, request: pb.RestrictPayerRequest, person: str) -> Awaitable[PaymentCommand]:
        payer = request.payer
        payer.tax_id = clean_tax_id(payer.tax_id)
        key = derive_id("payer", payer.tax_id)
        fact = facts.PayerRestricted(
            payer=payer, restriction=request.restriction, reason=request.reason
        )

        async def plan() -> PaymentCommand:
            if person and await self._speaks_for(person, payer.tax_id):
                raise BanksOwnAct("neither a payer nor anyone who uses their accounts may do this")
            return Command([key], lambda unit: unit.record(key, fact))

        return fail_unless_replayed(key, plan())

    async def _speaks_for(self, person: str, tax_id: str) -> bool:
        if same_person(person, tax_id):
            return True
        return any(each.tax_id == tax_id for each in await self._permissions.accounts_of(person))


def _chosen(record: Record, response: pb.SetPixLimitsResponse) -> None:
    fact = fact_of(record, facts.PixLimitsSet)
    response.limits.CopyFrom(fact.limits)
    response.requested_limits.CopyFrom(fact.requested_limits)
    if fact.HasField("raise_time"):
        response.raise_time.CopyFrom(fact.raise_time)
