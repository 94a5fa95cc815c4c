from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

from lastro.accounts.catalog import ACCOUNTS
from lastro.payments.v1 import boleto_pb2, payments_pb2, spi_pb2
from lastro.payments.v1 import resources_pb2 as pb
from lastro.reconciler.catalog import RECONCILER
from lastro_payments.adapters.boleto.clearing import Clearing
from lastro_payments.adapters.pix.channel import SpiChannel
from lastro_payments.adapters.pix.directory import Directory
from lastro_payments.adapters.pix.fraud import FraudCheck
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.adapters.pix.reserves import Reserves
from lastro_payments.api.boleto.paying import Boletos
from lastro_payments.api.permissions import Permissions
from lastro_payments.api.pix.keys import Keys
from lastro_payments.api.pix.limits import Limits
from lastro_payments.api.pix.returns import Returns
from lastro_payments.api.pix.sending import Sending
from lastro_payments.api.pix.spi import SpiApi
from lastro_payments.api.reads import Reads
from lastro_payments.domain.model import MODEL
from lastro_payments.domain.queues import ANSWERS, ON_US_ROUTE, ORDERS, SPI_ROUTE, Queue
from lastro_payments.domain.rules import ChannelTimes, PaymentRules
from lastro_payments.reactions import ledger, reconciler
from lastro_payments.settings import (
    PRIMARY_LIMIT_SECONDS,
    SCHEMAS,
    SECONDARY_LIMIT_SECONDS,
    PaymentsSettings,
)
from lastro_payments.store import customers, index, leadership
from lastro_payments.store.boleto_claims import ClaimingStore
from lastro_payments.store.channels import ChannelHealth
from lastro_payments.store.payment_log import PaymentLog
from lastro_payments.store.payments import PaymentQueries
from lastro_payments.store.repairs import PaymentsRepairs
from lastro_payments.store.work_queue import DUE, MAX_KEYS, WorkQueue
from lastro_payments.workers import telemetry, timeouts
from lastro_payments.workers.boleto import returns as boleto_returns
from lastro_payments.workers.boleto.orders import BoletoOrders
from lastro_payments.workers.payer_check import PayerCheck
from lastro_payments.workers.pix import closures
from lastro_payments.workers.pix.breaker import Breaker
from lastro_payments.workers.pix.inbox import Inbox
from lastro_payments.workers.pix.outbox import Outbox
from lastro_payments.workers.pix.scheduler import ON_US_PER_SECOND, Scheduler
from lastro_payments.workers.pix.screener import Screener
from lastro_runtime.process import repeat
from lastro_runtime.service import Service

_RESEND_SECONDS = 2
_CLOSURES_SECONDS = 60
_MISSED_CLOSURES_SECONDS = 3600


def main() -> None:
    settings = PaymentsSettings.load()

    async def wire(service: Service) -> None:
        core = await _Core.open(service, settings)
        _wire_pix(core)
        _wire_boleto(core)

    Service("payments", settings).run(wire)


class _Core:
    """What every rail stands on."""

    def __init__(
        self,
        service: Service,
        settings: PaymentsSettings,
        rules: PaymentRules,
        payment_log: PaymentLog,
        agenda: WorkQueue,
        leader: leadership.Leadership,
    ) -> None:
        self.service, self.settings, self.rules = service, settings, rules
        self.payment_log, self._agenda, self._leader = payment_log, agenda, leader
        self.payments = PaymentQueries(payment_log.database)
        self.customers = customers.Customers(payment_log.database, service.bank)
        self.permissions = Permissions(self.customers)
        self.payer_check = PayerCheck(payment_log, self.customers, rules)

    @classmethod
    async def open(cls, service: Service, settings: PaymentsSettings) -> "_Core":
        rules, schema = _rules(settings), SCHEMAS["database_url"]
        agenda = WorkQueue(rules, service.clock)
        store = await service.open_store(
            MODEL, schema, partial(index.update, agenda), ClaimingStore
        )
        url, payment_log = settings.database_url.get_secret_value(), PaymentLog(store)
        lock = await service.open_database(url, schema, size=1, **leadership.SESSION)
        core = cls(service, settings, rules, payment_log, agenda, leadership.Leadership(lock))

        service.project(
            customers.CONSUMER,
            ACCOUNTS,
            payment_log.database,
            customers.apply,
            forget=customers.forget,
        )
        service.recovery.use(PaymentsRepairs())
        service.react("ledger", ACCOUNTS, store, ledger.reactions(payment_log, rules))
        service.react("reconciler", RECONCILER, store, reconciler.reactions(payment_log, rules))
        store.writers[0].observers.append(telemetry.observe)
        census = partial(telemetry.take_census, core.payments, service.clock)
        service.every("census", telemetry.CENSUS_SECONDS, census)
        service.spawn("leadership", core._leader.seek)
        core.lead("agenda", partial(agenda.sweep, payment_log.database))
        core.serve(DUE, partial(timeouts.time_out, payment_log, agenda, rules))
        return core

    def lead(self, name: str, duty: Callable[[], Awaitable[object]]) -> None:
        """Run `duty` on whichever replica leads."""
        self.service.spawn(name, partial(self._leader.lead, duty))

    def serve(
        self, queue: str, work: Callable[[list[str]], Awaitable[object]], limit: int = MAX_KEYS
    ) -> None:
        self.lead(queue, partial(self._agenda.serve, queue, work, limit))


def _wire_pix(core: _Core) -> None:
    service, settings, rules, payment_log = (
        core.service,
        core.settings,
        core.rules,
        core.payment_log,
    )
    clock, identity = service.clock, SpiIdentity(settings)
    directory = Directory(settings.dict_url, identity, clock)
    reserves = Reserves(settings.lpi_url, identity)
    fraud = None
    if (address := settings.fraud_check_address) and (silence := settings.fraud_check_silence):
        fraud = FraudCheck(address, settings.fraud_check_seconds, silence, service.bank)
    service.resources.push_async_callback(directory.close)
    service.resources.push_async_callback(reserves.close)

    channels = ChannelHealth(payment_log.database, clock, rules, settings.primary_bucket_refill)
    screener = Screener(core.customers, core.payments, fraud, rules)
    inbox = Inbox(payment_log, core.payments, screener, rules)
    for spi_channel in _spi_channels(settings, identity, service):
        _wire_channel(core, spi_channel, inbox, channels)
    settle_on_us = partial(timeouts.settle_on_us, payment_log, screener, core.payer_check, rules)
    core.serve(Queue.ON_US, settle_on_us)
    paces = {SPI_ROUTE: settings.secondary_bucket_refill, ON_US_ROUTE: ON_US_PER_SECOND}
    for route, per_second in paces.items():
        core.lead(route.waiting, Scheduler(payment_log, clock, rules, route, per_second).run)
    core.serve(Queue.LIQUIDITY, partial(timeouts.move_liquidity, payment_log, reserves))
    pause = timedelta(seconds=_CLOSURES_SECONDS * settings.time_scale)
    core.lead(
        "closures",
        partial(closures.free_keys, payment_log, core.customers, directory, clock, pause),
    )
    cancel_missed = partial(closures.cancel_missed, payment_log)
    core.lead("missed closures", partial(repeat, cancel_missed, _MISSED_CLOSURES_SECONDS))

    permissions = core.permissions
    service.server.add(
        payments_pb2.DESCRIPTOR.services_by_name["PaymentsService"],
        Sending(
            payment_log, core.customers, permissions, channels, directory, identity, clock, rules
        ),
        Returns(payment_log, core.payments, permissions, channels, identity),
        Keys(payment_log, core.customers, permissions, directory, settings.city),
        Limits(payment_log, permissions, clock, rules),
        Reads(core.payments, permissions, clock),
    )
    scheme = SpiApi(payment_log, channels, clock)
    service.server.add(spi_pb2.DESCRIPTOR.services_by_name["SpiService"], scheme)


def _wire_channel(
    core: _Core, spi_channel: SpiChannel, inbox: Inbox, channels: ChannelHealth
) -> None:
    settings, scale = core.settings, core.settings.time_scale
    core.service.resources.push_async_callback(spi_channel.close)
    breaker = Breaker(spi_channel, channels, core.service.clock, settings.spi_echo_seconds * scale)
    outbox = Outbox(spi_channel, breaker, core.payment_log, core.payer_check, core.rules)
    core.lead(f"{spi_channel.name} echo", breaker.watch)
    core.lead(f"{spi_channel.name} resend", partial(repeat, outbox.resend, _RESEND_SECONDS * scale))
    for _ in range(settings.spi_streams):
        core.lead(f"{spi_channel.name} stream", partial(spi_channel.consume, inbox.commit))
    # A round is a quarter of a second of tokens, and a second worker signs while the first posts.
    size = min(max(int(spi_channel.tokens_per_second / 4), 10), MAX_KEYS)
    for _ in range(2):
        core.serve(ORDERS[spi_channel.channel], outbox.send_orders, size)
        core.serve(ANSWERS[spi_channel.channel], outbox.send, size)
    if spi_channel.channel == pb.CHANNEL_PRIMARY:
        core.serve(Queue.SPI_OPERATIONS, outbox.send, 10)


def _wire_boleto(core: _Core) -> None:
    service, payment_log, clearing = core.service, core.payment_log, Clearing(core.settings)
    service.resources.push_async_callback(clearing.close)
    orders = BoletoOrders(clearing, payment_log, core.payer_check, service.clock, core.rules)
    for _ in range(2):  # One commits its orders while the other waits for an answer.
        core.serve(Queue.BOLETO_ORDERS, orders.send)
    core.lead("boleto repeats", orders.repeat)
    core.lead("boleto cancellations", orders.cancel)
    collect = partial(boleto_returns.collect, clearing, payment_log, core.payments, core.rules)
    core.lead("boleto returns", collect)
    boletos = Boletos(payment_log, core.permissions, clearing)
    service.server.add(boleto_pb2.DESCRIPTOR.services_by_name["BoletoService"], boletos)


def _spi_channels(
    settings: PaymentsSettings, identity: SpiIdentity, service: Service
) -> list[SpiChannel]:
    spi_channel = partial(
        SpiChannel,
        identity=identity,
        clock=service.clock,
        timeout_seconds=settings.spi_post_timeout_seconds,
    )
    primary = settings.primary_bucket_size, settings.primary_bucket_refill
    secondary = settings.secondary_bucket_size, settings.secondary_bucket_refill
    return [
        spi_channel(pb.CHANNEL_PRIMARY, settings.spi_primary_url, bucket=primary),
        spi_channel(pb.CHANNEL_SECONDARY, settings.spi_secondary_url, bucket=secondary),
    ]


def _rules(s: PaymentsSettings) -> PaymentRules:
    def times(*seconds: float) -> ChannelTimes:
        return ChannelTimes(*(timedelta(seconds=each * s.time_scale) for each in seconds))

    primary = times(PRIMARY_LIMIT_SECONDS, s.primary_send_seconds, s.primary_verdict_seconds)
    later = times(SECONDARY_LIMIT_SECONDS, s.secondary_send_seconds, s.secondary_verdict_seconds)
    return PaymentRules(
        ispb=s.ispb,
        times={
            pb.CHANNEL_PRIMARY: primary,
            pb.CHANNEL_SECONDARY: later,
            pb.CHANNEL_UNSPECIFIED: primary,
        },
        limits=pb.PixLimits(
            per_payment_cents=s.pix_per_payment_cents,
            daily_cents=s.pix_daily_cents,
            night_cents=s.pix_night_cents,
        ),
        night_start_hour=s.pix_night_start_hour,
        max_incoming_cents=s.pix_max_incoming_cents,
        boleto_sending=timedelta(seconds=s.boleto_send_seconds * s.time_scale),
        boleto_verdict=timedelta(seconds=s.boleto_verdict_seconds * s.time_scale),
    )
