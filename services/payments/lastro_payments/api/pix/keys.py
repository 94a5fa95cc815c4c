"""Our customers' Pix keys, and the BR Codes that carry them."""

import asyncio
from collections.abc import Awaitable, Callable

from google.protobuf.message import Message

from lastro.accounts.v1.resources_pb2 import PERMISSION_MANAGE
from lastro.errors import OutcomeUnknown, Transient
from lastro.ids import resolve_account
from lastro.payments.errors import PixKeyNotFound, PixKeyRefused, PixKeyTaken
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import payments_pb2 as pb
from lastro.payments.v1.resources_pb2 import PIX_KEY_TYPE_CNPJ, PIX_KEY_TYPE_CPF, PixKey
from lastro_payments.adapters.pix.directory import (
    DeletionReason,
    Directory,
    StaticBrCode,
    clean_key,
    key_type,
    write_br_code,
)
from lastro_payments.api.commands import (
    Request,
    Response,
    command_rpc,
    fact_of,
    fail_unless_replayed,
    failure_of,
    replay_only,
)
from lastro_payments.api.permissions import Permissions
from lastro_payments.api.pix.typed_keys import spell_key
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.domain.screening import Customer
from lastro_payments.store.customers import Customers
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.domain import CallContext, Command, Record
from lastro_runtime.rpc.forwarding import Handler

_RECORDING_SECONDS = 2
_NOT_THEIRS = "this account has no such Pix key"


class Keys:
    """The DICT changes first, and then the log. Both steps are safe to repeat."""

    def __init__(
        self,
        payment_log: PaymentLog,
        customers: Customers,
        permissions: Permissions,
        directory: Directory,
        city: str,
    ) -> None:
        self._permissions = permissions
        self._payment_log = payment_log
        self._customers = customers
        self._directory = directory
        self._city = city
        self.create_pix_key = self._handler(self._create, _created, pb.CreatePixKeyResponse)
        self.delete_pix_key = self._handler(self._delete, _deleted, pb.DeletePixKeyResponse)

    async def list_pix_keys(
        self, request: pb.ListPixKeysRequest, context: CallContext
    ) -> pb.ListPixKeysResponse:
        account_id = resolve_account(request.account_id)
        await self._permissions.require_reader(account_id, context)
        return pb.ListPixKeysResponse(pix_keys=await self._customers.keys_of(account_id))

    async def create_br_code(
        self, request: pb.CreateBrCodeRequest, context: CallContext
    ) -> pb.CreateBrCodeResponse:
        account_id = resolve_account(request.account_id)
        customer = await self._permissions.require_reader(account_id, context)
        customer.require_pix()
        keys = [each.key for each in await self._customers.keys_of(account_id)]
        if not keys:
            raise PixKeyNotFound("this account has no Pix key: create one first")
        key = clean_key(request.key, request.key_type) if request.key else keys[0]
        if key not in keys:
            raise PixKeyNotFound(_NOT_THEIRS)
        code = StaticBrCode(key, request.amount_cents, request.txid, request.description)
        text, png = write_br_code(code, customer.name, request.city or self._city)
        return pb.CreateBrCodeResponse(br_code=text, png=png)

    def _handler(
        self,
        build: Callable[[Request, str], Awaitable[PaymentCommand]],
        respond: Callable[[Record, Response], None],
        response_type: type[Response],
    ) -> Handler:
        """If the log fails after the DICT has changed, the caller gets `OutcomeUnknown`."""

        async def handle(request: Request, context: CallContext) -> Message:
            dict_changed = False

            async def build_and_note(request: Request, person: str) -> PaymentCommand:
                nonlocal dict_changed
                command = await build(request, person)
                dict_changed = failure_of(command) is None
                return command

            try:
                serve = command_rpc(self._payment_log, build_and_note, respond, response_type).one
                return await serve(request, context)
            except Transient as error:
                if dict_changed:
                    raise OutcomeUnknown from error
                raise

        return handle

    async def _create(self, request: pb.CreatePixKeyRequest, person: str) -> PaymentCommand:
        account_id = request.account_id = resolve_account(request.account_id)
        await spell_key(self._payment_log, account_id, request)
        key = request.key

        async def plan() -> PaymentCommand:
            customer = await self._permissions.require_use(account_id, person, PERMISSION_MANAGE)
            if await self._payment_log.has_decided(account_id, request.request_id):
                return replay_only(account_id)
            customer.require_pix()
            fact = await self._register(key, customer, request.request_id)
            return Command([account_id], lambda unit: unit.record(account_id, fact))

        return await fail_unless_replayed(account_id, plan())

    async def _register(self, key: str, customer: Customer, request_id: str) -> facts.PixKeyCreated:
        is_tax_id = key and key_type(key) in (PIX_KEY_TYPE_CPF, PIX_KEY_TYPE_CNPJ)
        if is_tax_id and key != customer.tax_id:
            raise PixKeyRefused("a CPF or CNPJ is a key only for its own holder")
        if key and await self._customers.by_key(key):
            raise PixKeyTaken
        try:
            return await self._directory.create(key, customer, request_id)
        except PixKeyTaken as taken:
            if not taken.details.get("by_same_holder"):
                raise
        # The DICT has the key for this holder, and our log does not. Either another request is
        # about to record it, or one died first and left an entry that must be replaced.
        await asyncio.sleep(_RECORDING_SECONDS)
        if await self._customers.by_key(key):
            raise PixKeyTaken
        await self._directory.delete(key, DeletionReason.RECONCILIATION)
        return await self._directory.create(key, customer, request_id)

    async def _delete(self, request: pb.DeletePixKeyRequest, person: str) -> PaymentCommand:
        account_id = request.account_id = resolve_account(request.account_id)
        await spell_key(self._payment_log, account_id, request)
        key = request.key

        async def plan() -> PaymentCommand:
            # A closed account gives up its keys too, so that its holder can use them elsewhere.
            await self._permissions.require_permission(account_id, person, PERMISSION_MANAGE)
            if await self._payment_log.has_decided(account_id, request.request_id):
                return replay_only(account_id)
            owner = await self._customers.by_key(key)
            if owner is None or owner.account_id != account_id:
                raise PixKeyNotFound(_NOT_THEIRS)
            why = DeletionReason.ACCOUNT_CLOSURE if owner.closed else DeletionReason.USER_REQUESTED
            await self._directory.delete(key, why)
            fact = facts.PixKeyDeleted(key=key)
            return Command([account_id], lambda unit: unit.record(account_id, fact))

        return await fail_unless_replayed(account_id, plan())


def _created(record: Record, response: pb.CreatePixKeyResponse) -> None:
    fact = fact_of(record, facts.PixKeyCreated)
    response.pix_key.CopyFrom(
        PixKey(key=fact.key, type=fact.type, account_id=record.key, create_time=record.record_time)
    )


def _deleted(record: Record, response: pb.DeletePixKeyResponse) -> None:
    response.key = fact_of(record, facts.PixKeyDeleted).key
