"""The RPCs that create, revise and cancel a charge."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any

from lastro.accounts.errors import NotYourAccount
from lastro.errors import LastroError
from lastro.payments.catalog import PAYMENTS
from lastro.payments.errors import PixKeyNotFound
from lastro.payments.v1 import charge_facts_pb2 as facts
from lastro.payments.v1 import charges_pb2 as pb
from lastro.payments.v1.charge_resources_pb2 import Charge
from lastro_payments.api.charges.access import ChargeAccess, NamesCharge, require_holder
from lastro_payments.api.charges.commands import ChargeCommands, fields_to_change, spell_terms
from lastro_payments.api.charges.own_answers import ChargeRequest, OwnAnswers
from lastro_payments.api.charges.views import ChargeViews, mask_holder
from lastro_payments.api.commands import fail_unless_replayed, failing, replay_only
from lastro_payments.domain.charges import ids
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.store.charges.queries import ChargeQueries
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.rpc.forwarding import Forwarder, Handler
from lastro_runtime.rpc.handlers import Operation
from lastro_runtime.rpc.validation import validate

CHARGES_SERVICE = pb.DESCRIPTOR.services_by_name["ChargesService"]

_METHODS = CHARGES_SERVICE.methods_by_name
_ChargeFact = facts.ChargeCreated | facts.ChargeRevised | facts.ChargeCancelled


class Issuing:
    """A request that names no account cannot be routed to its partition's owner as it comes in.

    So it is given its account here, and then offered to the forwarder again.
    """

    def __init__(
        self,
        payment_log: PaymentLog,
        charges: ChargeQueries,
        access: ChargeAccess,
        own_answers: OwnAnswers,
        commands: ChargeCommands,
        views: ChargeViews,
        forwarder: Forwarder,
    ) -> None:
        self._charges = charges
        self._access = access
        self._own_answers = own_answers
        self._commands = commands
        self._views = views
        self._forwarder = forwarder
        store = payment_log.store
        create = Operation(
            store, self._or_own_answer(self._create), self._respond, pb.CreateChargeResponse
        )
        revise = Operation(
            store, self._or_own_answer(self._revise), self._respond, pb.ReviseChargeResponse
        )
        cancel = Operation(
            store, self._or_own_answer(self._cancel), self._respond, pb.CancelChargeResponse
        )
        self._create_many = create.many(pb.BatchCreateChargesResponse)
        self.create_charge = self._handler("CreateCharge", create.one, self._name_account_by_key)
        self.revise_charge = self._handler("ReviseCharge", revise.one, self._name_account_by_txid)
        self.cancel_charge = self._handler("CancelCharge", cancel.one, self._name_account_by_txid)

    async def batch_create_charges(
        self, batch: pb.BatchCreateChargesRequest, contexts: Sequence[CallContext]
    ) -> Any:
        async def name_account(request: pb.CreateChargeRequest, context: CallContext) -> None:
            with suppress(LastroError):  # It fails again in `_create`, as that item's result.
                validate(request)
                await self._name_account_by_key(request, context)

        async def serve_here(share: Any, its_contexts: Sequence[CallContext]) -> Any:
            response = await self._create_many(share, its_contexts)
            for result, context in zip(response.results, its_contexts, strict=True):
                if result.HasField("response"):
                    mask_holder(result.response.charge, context)
            return response

        items = zip(batch.requests, contexts, strict=True)
        unnamed = [(request, context) for request, context in items if not request.account_id]
        if not unnamed:
            return await serve_here(batch, contexts)
        await asyncio.gather(*starmap(name_account, unnamed))
        method = _METHODS["BatchCreateCharges"]
        return await self._forwarder.serve_batch(method, serve_here, batch, contexts)

    def _handler(self, method_name: str, serve: Handler, name_account: Handler) -> Handler:
        async def serve_here(request: Any, context: CallContext) -> Any:
            response = await serve(request, context)
            mask_holder(response.charge, context)
            return response

        async def handle(request: Any, context: CallContext) -> Any:
            if request.account_id:
                return await serve_here(request, context)
            await name_account(request, context)
            return await self._forwarder.serve(_METHODS[method_name], serve_here, request, context)

        return handle

    def _or_own_answer(self, build: Handler) -> Handler:
        async def build_or_replay(request: ChargeRequest, context: CallContext) -> Any:
            try:
                return await build(request, context)
            except NotYourAccount as refusal:
                if key := await self._own_answers.find(request, context):
                    return replay_only(key)
                # Kept, or the same request would succeed once the person has a permission.
                if key := await self._own_answers.find_undecided(request):
                    return failing(key, refusal)
                raise

        return build_or_replay

    async def _name_account_by_txid(self, request: NamesCharge, context: CallContext) -> None:
        request.account_id = (await self._access.charge(request, context)).account_id

    async def _name_account_by_key(
        self, request: pb.CreateChargeRequest, context: CallContext
    ) -> None:
        spell_terms(request.terms)
        try:
            owner = await self._access.account_of_key(request.terms.key, context.customer)
        except PixKeyNotFound:
            if not await self._own_answers.find(request, context, request.terms.key):
                raise
        else:
            request.account_id = owner.account_id

    async def _create(
        self, request: pb.CreateChargeRequest, context: CallContext
    ) -> PaymentCommand:
        if not request.account_id:
            await self._name_account_by_key(request, context)
        spell_terms(request.terms)
        customer = await self._access.account(request.account_id, context)
        account_id = request.account_id = customer.account_id
        if request.location_id:
            require_holder(customer.tax_id, context)
        txid = request.txid or ids.chosen_txid(account_id, request.request_id)
        existing = await self._charges.find(customer.tax_id, txid) if request.txid else None
        plan = self._commands.create(
            customer,
            Charge(txid=txid, terms=request.terms),
            existing,
            request.location_id,
            revise_existing=request.revise_existing,
        )
        return await fail_unless_replayed(ids.charge_key(customer.tax_id, txid, account_id), plan)

    async def _revise(
        self, request: pb.ReviseChargeRequest, context: CallContext
    ) -> PaymentCommand:
        spell_terms(request.terms)
        fields = fields_to_change(request.terms, request.update_mask)
        ref = await self._access.charge(request, context)
        request.account_id = ref.account_id
        if request.location_id:
            require_holder(ref.holder, context)
        plan = self._commands.revise(ref, request.terms, fields, request.location_id)
        return await fail_unless_replayed(ref.key, plan)

    async def _cancel(
        self, request: pb.CancelChargeRequest, context: CallContext
    ) -> PaymentCommand:
        ref = await self._access.charge(request, context)
        request.account_id = ref.account_id
        by_bank = await self._access.is_staff_acting(ref.account_id, context)
        return self._commands.cancel(ref, by_bank=by_bank)

    def _respond(
        self,
        record: Record,
        response: pb.CreateChargeResponse | pb.ReviseChargeResponse | pb.CancelChargeResponse,
    ) -> None:
        if not isinstance(fact := PAYMENTS.decode(record.type, record.body), _ChargeFact):
            raise TypeError(f"expected a charge, and found a {record.type}")
        response.charge.CopyFrom(fact.charge)
        self._views.complete(response.charge, record.key, record.record_time)
