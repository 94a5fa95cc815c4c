"""SendPix and ResolvePixKey."""

from lastro.accounts.errors import WrongAccountKind
from lastro.accounts.v1.resources_pb2 import PERMISSION_DEBIT
from lastro.errors import InvalidRequest
from lastro.ids import derive_id, partition_of, resolve_account
from lastro.money import format_reais
from lastro.payments import states
from lastro.payments.errors import PixSaqueNotSupported
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import payments_pb2 as pb
from lastro.payments.v1 import resources_pb2 as resources
from lastro.tax_ids import clean_tax_id
from lastro_payments.adapters.pix.codes import clean_account, payable_number
from lastro_payments.adapters.pix.directory import Directory, StaticBrCode, clean_key, read_br_code
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.api.commands import command_rpc, fact_of, fail_unless_replayed, replay_only
from lastro_payments.api.permissions import Permissions
from lastro_payments.api.pix.typed_keys import spell_key
from lastro_payments.api.privacy import mask_account
from lastro_payments.domain.model import PaymentCommand, PaymentsUnitOfWork
from lastro_payments.domain.payment import Payment, requested_id
from lastro_payments.domain.pix import sending
from lastro_payments.domain.rules import RESOLUTION_LIFETIME, PaymentRules
from lastro_payments.domain.screening import Customer
from lastro_payments.store.account_copy import CatchUp
from lastro_payments.store.channels import ChannelHealth
from lastro_payments.store.customers import Customers
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.clock import Clock
from lastro_runtime.domain import INTERNAL, CallContext, Command, Record
from lastro_runtime.rpc.validation import read_time

# The SPI's codes for a payment's purpose, and for how the payer named the payee.
_ORDINARY_PAYMENT = "IPAY"
_BY_KEY = "DICT"
_BY_STATIC_QR_CODE = "QRES"
_BY_BANK_DETAILS = "MANU"


class Sending:
    def __init__(
        self,
        payment_log: PaymentLog,
        customers: Customers,
        catch_up: CatchUp,
        permissions: Permissions,
        health: ChannelHealth,
        directory: Directory,
        identity: SpiIdentity,
        clock: Clock,
        rules: PaymentRules,
    ) -> None:
        self._payment_log = payment_log
        self._customers = customers
        self._catch_up = catch_up
        self._permissions = permissions
        self._health = health
        self._directory = directory
        self._new_id = identity.new_end_to_end_id
        self._clock = clock
        self._rules = rules
        send = command_rpc(payment_log, self._build, _sent, pb.SendPixResponse)
        self.send_pix = send.one
        self.batch_send_pix = send.many(pb.BatchSendPixResponse)

    async def resolve_pix_key(
        self, request: pb.ResolvePixKeyRequest, context: CallContext
    ) -> pb.ResolvePixKeyResponse:
        key, now = clean_key(request.key, request.key_type), self._clock.now()
        account_id, end_to_end_id = resolve_account(request.account_id), self._new_id(now)
        payer = await self._payer(account_id, context.person)
        payee = await self._account_of_key(key, payer, end_to_end_id)
        pix = resources.PixDetails(end_to_end_id=end_to_end_id, payee=payee, key=key)
        log_key, fact = _resolution_key(account_id, end_to_end_id), facts.PixKeyResolved(pix=pix)
        command: PaymentCommand = Command(
            [log_key],
            lambda unit: unit.record(log_key, fact),
            cause=f"{INTERNAL}look-up",
            context=context,
        )
        await self._payment_log.submit([command])
        if context.customer:
            mask_account(payee)
        return pb.ResolvePixKeyResponse(
            end_to_end_id=end_to_end_id, key=key, payee=payee, expire_time=now + RESOLUTION_LIFETIME
        )

    async def _build(self, request: pb.SendPixRequest, person: str) -> PaymentCommand:
        account_id = request.account_id = resolve_account(request.account_id)
        payment_id = requested_id(account_id, request.request_id)
        await spell_key(self._payment_log, payment_id, request)
        code = _canonical(request)
        return await fail_unless_replayed(payment_id, self._plan(request, code, payment_id, person))

    async def _plan(
        self, request: pb.SendPixRequest, code: StaticBrCode, payment_id: str, person: str
    ) -> PaymentCommand:
        account_id, rules = request.account_id, self._rules
        if scheduled := request.HasField("schedule_time"):
            # Nothing is held until it runs, so no hold would find that the account has closed.
            await self._catch_up.run([partition_of(account_id)])
        payer = await self._payer(account_id, person)
        if code.is_withdrawal:
            raise PixSaqueNotSupported
        order = facts.Order(description=request.description)
        pix, moment = order.pix, self._clock.now()
        if scheduled:
            order.schedule_time.CopyFrom(request.schedule_time)
            moment = read_time(request.schedule_time, "schedule_time")
        pix.payer.CopyFrom(payer.address(rules.ispb))
        pix.end_to_end_id, pix.purpose = self._new_id(moment), _ORDINARY_PAYMENT
        keys = [payment_id, account_id]

        if looked_up := request.end_to_end_id:
            keys.append(resolution_key := _resolution_key(account_id, looked_up))
            resolution = await self._payment_log.read_state(resolution_key)
            shown = sending.confirmed_payee(resolution, looked_up, self._clock.now())
            pix.payee.CopyFrom(shown.payee)
            pix.key, pix.initiation_form = shown.key, _BY_KEY
            if not scheduled:  # A scheduled payment's id must carry the time when it runs.
                pix.end_to_end_id = looked_up
        elif code.key:  # From a BR Code, or typed by the payer.
            if await self._payment_log.has_decided(payment_id, request.request_id):
                return replay_only(payment_id)
            pix.payee.CopyFrom(await self._account_of_key(code.key, payer, pix.end_to_end_id))
            pix.key, pix.txid = code.key, code.txid
            pix.initiation_form = _BY_STATIC_QR_CODE if request.br_code else _BY_KEY
        else:
            pix.payee.CopyFrom(request.bank_account)
            pix.payee.number = payable_number(pix.payee)
            pix.initiation_form = _BY_BANK_DETAILS

        if pix.payee.type == resources.ACCOUNT_TYPE_SALARY:
            raise WrongAccountKind("a Pix cannot go to a salary account")
        if not (on_us := pix.payee.ispb == rules.ispb):
            pix.channel = resources.CHANNEL_SECONDARY if scheduled else resources.CHANNEL_PRIMARY
        if pix.channel == resources.CHANNEL_PRIMARY:
            await self._health.require_capacity(pix.payee.ispb)
        payment = Payment(
            payment_id=payment_id,
            account_id=account_id,
            amount_cents=request.amount_cents,
            direction=resources.DIRECTION_OUT,
            rail_reference=pix.end_to_end_id,
            order=order,
            on_us=on_us,
        )

        def decide(unit: PaymentsUnitOfWork) -> None:
            sending.initiate(unit, payment, rules)
            if looked_up:
                sending.confirmed_payee(unit[resolution_key], looked_up, unit.now)
                unit.record(resolution_key, facts.ResolutionUsed(payment_id=payment_id))

        return Command(keys, decide)

    async def _payer(self, account_id: str, person: str) -> Customer:
        payer = await self._permissions.require_use(account_id, person, PERMISSION_DEBIT)
        payer.require_pix()
        return payer

    async def _account_of_key(
        self, key: str, payer: Customer, end_to_end_id: str
    ) -> resources.BankAccount:
        """The DICT must not be asked about our own customers."""
        if ours := await self._customers.by_key(key):
            return ours.address(self._rules.ispb)
        return await self._directory.owner(key, payer, end_to_end_id)


def _canonical(request: pb.SendPixRequest) -> StaticBrCode:
    """Spells the request one way, so that a retry typed another way is still a retry.

    Returns what its BR Code asks for. A bare key is read as a code that asks for nothing else.
    """
    code = StaticBrCode(request.key)
    if request.br_code:
        code = read_br_code(request.br_code)
        request.br_code = "".join(request.br_code.split())
        request.amount_cents = request.amount_cents or code.amount_cents
        if code.amount_cents not in (0, request.amount_cents):
            raise InvalidRequest(f"this BR Code is for {format_reais(code.amount_cents)}")
    elif request.HasField("bank_account"):
        clean_account(payee := request.bank_account)
        payee.holder.tax_id = clean_tax_id(payee.holder.tax_id)
        payee.type = payee.type or resources.ACCOUNT_TYPE_CHECKING
    if not request.amount_cents:
        raise InvalidRequest("amount_cents must be greater than 0")
    return code


def _resolution_key(account_id: str, end_to_end_id: str) -> str:
    return derive_id("resolution", account_id, end_to_end_id, beside=account_id)


def _sent(record: Record, response: pb.SendPixResponse) -> None:
    fact = fact_of(record, facts.PaymentTransitioned)
    response.payment_id, response.end_to_end_id = record.key, fact.rail_reference
    response.state = states.SCHEDULED if fact.order.HasField("schedule_time") else states.VALIDATED
    response.version = record.version + 1  # The same commit recorded that state.
