"""The commands that address a payment: cancel it, return it, or lift its block."""

from lastro.accounts.v1.resources_pb2 import PERMISSION_DEBIT
from lastro.errors import BanksOwnAct, InvalidRequest
from lastro.ids import derive_id
from lastro.payments import cases, states
from lastro.payments.errors import NotReturnable, PaymentNotFound
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import payments_pb2 as pb
from lastro.payments.v1.resources_pb2 import (
    DIRECTION_IN,
    DIRECTION_OUT,
    RETURN_REASON_BANK_ERROR,
    RETURN_REASON_FRAUD,
    RETURN_REASON_REQUESTED,
)
from lastro.people import same_person
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.api.commands import command_rpc, fact_of, fail_unless_replayed
from lastro_payments.api.permissions import Permissions
from lastro_payments.domain.model import PaymentCommand, PaymentsUnitOfWork, payment_at
from lastro_payments.domain.pix import receiving, returns, sending
from lastro_payments.store.cases.queries import CaseQueries
from lastro_payments.store.channels import ChannelHealth
from lastro_payments.store.payment_log import PaymentLog
from lastro_payments.store.payments import PaymentQueries, PaymentRef
from lastro_runtime.domain import Command, Record

_ReturnRequest = pb.ReturnPixRequest | pb.ReturnPixAsBankRequest


class Returns:
    def __init__(
        self,
        payment_log: PaymentLog,
        payments: PaymentQueries,
        fraud_cases: CaseQueries,
        permissions: Permissions,
        health: ChannelHealth,
        identity: SpiIdentity,
    ) -> None:
        self._payments = payments
        self._fraud_cases = fraud_cases
        self._payment_log = payment_log
        self._permissions = permissions
        self._health = health
        self._identity = identity
        self.cancel_payment = command_rpc(
            payment_log, self._cancel, _changed, pb.CancelPaymentResponse
        ).one
        return_pix = command_rpc(payment_log, self._return, _returned, pb.ReturnPixResponse)
        self.return_pix = return_pix.one
        self.batch_return_pix = return_pix.many(pb.BatchReturnPixResponse)
        self.return_pix_as_bank = command_rpc(
            payment_log, self._return_as_bank, _returned, pb.ReturnPixAsBankResponse
        ).one
        self.release_precautionary_block = command_rpc(
            payment_log, self._release, _changed, pb.ReleasePrecautionaryBlockResponse
        ).one

    async def _cancel(self, request: pb.CancelPaymentRequest, person: str) -> PaymentCommand:
        ref = await self._payments.find(request.payment_id)
        key = request.payment_id = ref.payment_id

        async def plan() -> PaymentCommand:
            if person:  # A blocked account may still call off a payment.
                await self._require_debit(ref, person)
            return Command([key], lambda unit: sending.cancel(unit, payment_at(unit, key)))

        return await fail_unless_replayed(key, plan())

    async def _release(
        self, request: pb.ReleasePrecautionaryBlockRequest, person: str
    ) -> PaymentCommand:
        ref = await self._payments.find(request.payment_id, DIRECTION_IN)
        key = request.payment_id = ref.payment_id

        async def plan() -> PaymentCommand:
            await self._require_operator(ref, person)
            return Command([key], lambda unit: receiving.release_block(unit, payment_at(unit, key)))

        return await fail_unless_replayed(key, plan())

    async def _return(self, request: pb.ReturnPixRequest, person: str) -> PaymentCommand:
        original = await self._payments.find(request.payment_id, DIRECTION_IN)
        request.payment_id = original.payment_id
        request.reason = request.reason or RETURN_REASON_REQUESTED

        async def plan() -> PaymentCommand:
            _require_account(original)
            await self._permissions.require_use(original.account_id, person, PERMISSION_DEBIT)
            await self._require_no_refund_under_way(original)
            return await self._send_back(request, original)

        return await fail_unless_replayed(_return_key(request), plan())

    async def _return_as_bank(
        self, request: pb.ReturnPixAsBankRequest, person: str
    ) -> PaymentCommand:
        reasons = [RETURN_REASON_FRAUD, RETURN_REASON_BANK_ERROR]
        if request.block_reference:  # A court may order it back, for neither of those.
            request.reason = request.reason or RETURN_REASON_REQUESTED
            reasons.append(RETURN_REASON_REQUESTED)
        elif not person:
            raise InvalidRequest("the bank's return needs an operator: set `lastro-person`")
        if request.reason not in reasons:
            raise InvalidRequest("the reason for the bank's return is fraud, or the bank's error")
        original = await self._payments.find(request.payment_id, DIRECTION_IN)
        request.payment_id = original.payment_id

        async def plan() -> PaymentCommand:
            _require_account(original)
            await self._require_operator(original, person)
            return await self._send_back(
                request, original, by_bank=True, block_reference=request.block_reference
            )

        return await fail_unless_replayed(_return_key(request), plan())

    async def _send_back(
        self,
        request: _ReturnRequest,
        original: PaymentRef,
        *,
        by_bank: bool = False,
        block_reference: str = "",
    ) -> PaymentCommand:
        key = _return_key(request)
        if not original.on_us:
            await self._health.require_capacity()

        def decide(unit: PaymentsUnitOfWork) -> None:
            returns.send_back(
                unit,
                payment_at(unit, original.payment_id),
                payment_id=key,
                return_id=self._identity.new_return_id(unit.now),
                amount_cents=request.amount_cents,
                reason=request.reason,
                description=request.description,
                by_bank=by_bank,
                block_reference=block_reference,
                metadata=request.metadata,
            )

        return Command([key, original.payment_id], decide)

    async def _require_no_refund_under_way(self, original: PaymentRef) -> None:
        """A case's refund waits for other returns, so a stream of them could stall it for good."""
        about_it = await self._fraud_cases.about(original.rail_reference)
        if any(c.kind in cases.PAYING_KINDS and c.state == cases.REFUNDING for c in about_it):
            raise NotReturnable("the bank is refunding this Pix, because it was contested")

    async def _require_debit(self, ref: PaymentRef, person: str) -> None:
        if not ref.account_id:
            raise PaymentNotFound(payment_id=ref.payment_id)
        await self._permissions.require_permission(ref.account_id, person, PERMISSION_DEBIT)

    async def _require_operator(self, received: PaymentRef, person: str) -> None:
        """Nobody on either side of a Pix decides on it for the bank."""
        if not (person and received.account_id):
            return
        await self._permissions.require_operator(received.account_id, person)
        if received.on_us:
            sent = await self._payments.find(received.rail_reference, DIRECTION_OUT)
            await self._permissions.require_operator(sent.account_id, person)
        payment = (await self._payment_log.read([received.payment_id]))[received.payment_id]
        if same_person(person, payment.pix.payer.holder.tax_id):
            raise BanksOwnAct("this is the bank's own act, so the payer may not do it")


def _require_account(original: PaymentRef) -> None:
    if not original.account_id:
        raise NotReturnable("this payment was for no account of ours, and was never credited")


def _return_key(request: _ReturnRequest) -> str:
    return derive_id("return", request.payment_id, request.request_id, beside=request.payment_id)


def _changed(
    record: Record, response: pb.CancelPaymentResponse | pb.ReleasePrecautionaryBlockResponse
) -> None:
    response.payment_id, response.version = record.key, record.version


def _returned(record: Record, response: pb.ReturnPixResponse | pb.ReturnPixAsBankResponse) -> None:
    fact = fact_of(record, facts.PaymentTransitioned)
    response.payment_id, response.return_id = record.key, fact.rail_reference
    # The same commit took it on to VALIDATED, and to RESERVED if its money was already set aside.
    needs_no_hold = fact.precautionary or fact.suspense_reference
    response.state = states.RESERVED if needs_no_hold else states.VALIDATED
    response.version = record.version + (2 if needs_no_hold else 1)
