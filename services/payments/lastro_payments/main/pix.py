"""The Pix rail: the central bank's systems, the workers that use them, and the RPCs."""

from datetime import timedelta
from functools import partial

from lastro.payments.v1 import payments_pb2, spi_pb2
from lastro.payments.v1.resources_pb2 import CHANNEL_PRIMARY, CHANNEL_SECONDARY, Channel
from lastro_payments.adapters.pix.channel import SpiChannel
from lastro_payments.adapters.pix.directory import Directory
from lastro_payments.adapters.pix.fraud import FraudCheck
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.adapters.pix.peers import PEERS_SERVICE, Peers
from lastro_payments.adapters.pix.reserves import Reserves
from lastro_payments.api.pix.keys import Keys
from lastro_payments.api.pix.limits import Limits
from lastro_payments.api.pix.returns import Returns
from lastro_payments.api.pix.sending import Sending
from lastro_payments.api.pix.spi import SpiApi
from lastro_payments.api.reads import Reads
from lastro_payments.domain.queues import ANSWERS, ON_US_ROUTE, ORDERS, SPI_ROUTE, Queue
from lastro_payments.main.core import Core
from lastro_payments.store.channels import ChannelHealth
from lastro_payments.store.token_bucket import SharedTokenBucket
from lastro_payments.workers.pix import closures, liquidity, scheduler
from lastro_payments.workers.pix.breaker import Breaker, BreakerRelay
from lastro_payments.workers.pix.inbox import Inbox
from lastro_payments.workers.pix.on_us import OnUsSettler
from lastro_payments.workers.pix.outbox import Outbox
from lastro_payments.workers.pix.peers import PeersApi
from lastro_payments.workers.pix.screener import Screener
from lastro_payments.workers.pix.streams import spawn_streams

_RESEND_SECONDS = 2
_CLOSURES_SECONDS = 60
_MISSED_CLOSURES_SECONDS = 3600
_OPERATIONS_PER_ROUND = 10


def wire(core: Core) -> None:
    rail, settings = _PixWiring(core), core.settings
    rail.add_channel(
        CHANNEL_PRIMARY,
        settings.spi_primary_url,
        settings.primary_bucket_size,
        settings.primary_bucket_refill,
    )
    rail.add_channel(
        CHANNEL_SECONDARY,
        settings.spi_secondary_url,
        settings.secondary_bucket_size,
        settings.secondary_bucket_refill,
    )
    rail.add_other_workers()
    rail.add_rpcs()


class _PixWiring:
    def __init__(self, core: Core) -> None:
        service, settings, rules = core.service, core.settings, core.rules
        self._core = core
        self._identity = SpiIdentity(settings)
        self._directory = Directory(settings.dict_url, self._identity, service.clock)
        service.resources.push_async_callback(self._directory.close)
        self._peers = Peers(service.replicas)
        self._health = ChannelHealth(
            core.payment_log.database, service.clock, rules, settings.primary_bucket_refill
        )
        fraud = None
        if (address := settings.fraud_check_address) and (silence := settings.fraud_check_silence):
            fraud = FraudCheck(address, settings.fraud_check_seconds, silence, service.bank)
            service.resources.push_async_callback(fraud.close)
        self._screener = Screener(core.customers, core.catch_up, core.payments, fraud, rules)
        self._inbox = Inbox(
            core.payment_log,
            core.payments,
            self._screener,
            self._peers,
            service.ownership,
            service.clock,
            rules,
        )
        self._spi_channels: dict[Channel.ValueType, SpiChannel] = {}
        self._breakers: dict[Channel.ValueType, Breaker] = {}

    def add_channel(
        self, channel: Channel.ValueType, url: str, bucket_size: float, bucket_refill: float
    ) -> None:
        service, settings = self._core.service, self._core.settings
        database = self._core.payment_log.database
        bucket = SharedTokenBucket(database, channel, bucket_size, bucket_refill)
        spi_channel = SpiChannel(
            channel, url, self._identity, service.clock, bucket, settings.spi_post_timeout_seconds
        )
        service.resources.push_async_callback(spi_channel.close)
        self._spi_channels[channel] = spi_channel
        relay = self._add_breaker(spi_channel, bucket)
        read_stream = partial(spi_channel.read_stream, self._inbox.commit, relay.note_echo)
        spawn_streams(service, f"{spi_channel.name} stream", settings.spi_streams, read_stream)
        self._add_outbox(spi_channel, bucket)

    def add_other_workers(self) -> None:
        core = self._core
        service, settings, payment_log = core.service, core.settings, core.payment_log
        on_us = OnUsSettler(
            payment_log, self._screener, core.payer_check, service.ownership, core.rules
        )
        core.add_worker(Queue.ON_US, on_us.settle)

        reserves = Reserves(settings.lpi_url, self._identity)
        service.resources.push_async_callback(reserves.close)
        core.add_worker(Queue.LIQUIDITY, partial(liquidity.move, payment_log, reserves))

        paces = {
            SPI_ROUTE: settings.secondary_bucket_refill,
            ON_US_ROUTE: scheduler.ON_US_PER_SECOND,
        }
        for route, per_second in paces.items():
            starter = scheduler.Scheduler(payment_log, service.clock, core.rules, route, per_second)
            service.every_for_owned(route.waiting, scheduler.ROUND_SECONDS, starter.start_round)

        pause = timedelta(seconds=_CLOSURES_SECONDS * settings.time_scale)
        free_keys = partial(
            closures.free_keys, payment_log, core.customers, self._directory, service.clock, pause
        )
        service.spawn_on_leader("closures", free_keys)
        cancel_missed = partial(closures.cancel_missed, payment_log)
        service.every_on_leader("missed closures", _MISSED_CLOSURES_SECONDS, cancel_missed)

    def add_rpcs(self) -> None:
        core, server, clock = self._core, self._core.service.server, self._core.service.clock
        payment_log, permissions = core.payment_log, core.permissions
        server.add(
            payments_pb2.DESCRIPTOR.services_by_name["PaymentsService"],
            Sending(
                payment_log,
                core.customers,
                core.catch_up,
                permissions,
                self._health,
                self._directory,
                self._identity,
                clock,
                core.rules,
            ),
            Returns(payment_log, core.payments, permissions, self._health, self._identity),
            Keys(payment_log, core.customers, permissions, self._directory, core.settings.city),
            Limits(payment_log, permissions, clock, core.rules),
            Reads(core.payments, core.watchers, permissions, clock),
        )
        server.add(
            spi_pb2.DESCRIPTOR.services_by_name["SpiService"],
            SpiApi(payment_log, self._health, self._spi_channels, self._peers, clock),
        )
        server.add(PEERS_SERVICE, PeersApi(self._inbox, self._spi_channels, self._breakers))

    def _add_breaker(self, spi_channel: SpiChannel, bucket: SharedTokenBucket) -> BreakerRelay:
        service, settings, name = self._core.service, self._core.settings, spi_channel.name
        echo_seconds = settings.spi_echo_seconds * settings.time_scale
        breaker = Breaker(spi_channel, bucket, self._health, service.clock, echo_seconds)
        self._breakers[spi_channel.channel] = breaker
        service.spawn_on_leader(f"{name} breaker", breaker.run)
        relay = BreakerRelay(spi_channel, breaker, self._peers)
        service.spawn(f"{name} echo replies", relay.relay_echoes)
        service.spawn(f"{name} failures", relay.relay_failures)
        return relay

    def _add_outbox(self, spi_channel: SpiChannel, bucket: SharedTokenBucket) -> None:
        core, channel = self._core, spi_channel.channel
        outbox = Outbox(
            spi_channel, bucket, self._health, core.payment_log, core.payer_check, core.rules
        )
        for _ in range(2):  # One signs while the other posts.
            core.add_worker(ORDERS[channel], outbox.send_orders, outbox.round_size)
            core.add_worker(ANSWERS[channel], outbox.send_answers, outbox.round_size)
        if channel == CHANNEL_PRIMARY:
            core.add_worker(
                Queue.SPI_OPERATIONS, outbox.send_operations, lambda _: _OPERATIONS_PER_ROUND
            )
        resend_seconds = _RESEND_SECONDS * core.settings.time_scale
        core.service.every_for_owned(f"{spi_channel.name} resend", resend_seconds, outbox.resend)
