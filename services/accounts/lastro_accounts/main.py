from functools import partial
from types import SimpleNamespace
from typing import cast

from lastro.accounts.catalog import ACCOUNTS
from lastro.cards.catalog import CARDS
from lastro.payments.catalog import PAYMENTS
from lastro_accounts.api.commands import SERVICE, command_handlers
from lastro_accounts.api.consistent_reads import ConsistentReads
from lastro_accounts.api.peers import PeersApi
from lastro_accounts.api.projected_reads import ProjectedReads
from lastro_accounts.domain.account import LEDGER
from lastro_accounts.reactions import cards, payments, transfer_saga
from lastro_accounts.reactions.losses import mark_orphans
from lastro_accounts.reactions.redelivery import redeliver_if_restored
from lastro_accounts.settings import SCHEMAS, AccountsSettings
from lastro_accounts.store import metrics, projector
from lastro_accounts.store.peers import PEERS_SERVICE, Peer
from lastro_accounts.store.queries import ReadSide
from lastro_accounts.store.repairs import LedgerRepairs
from lastro_accounts.store.shards import Shards
from lastro_runtime.service import Service

_PEERS_CHECK_SECONDS = 0.5
_RESTORE_CHECK_SECONDS = 0.25
_READ_LAG_SECONDS = 0.08


def main() -> None:
    settings = AccountsSettings.load()

    async def wire(service: Service) -> None:
        opened = await service.open_store(LEDGER, SCHEMAS["database_url"], store_type=Shards)
        store = cast(Shards, opened)
        handlers = command_handlers(store) | ConsistentReads(store).handlers()
        store.peers = [Peer(address, service.bank.session) for address in settings.peers.split()]
        if store.peers:
            for peer in store.peers:
                service.every("peers", _PEERS_CHECK_SECONDS, peer.read_heads)
            service.server.add(PEERS_SERVICE, PeersApi(store))
            service.replicas.peer_addresses = [peer.address for peer in store.peers]
            service.forwarder.log_reads = ("GetAccount", "GetOutcome", "GetTransfer")
        service.react_across_shards(
            transfer_saga.CONSUMER,
            store,
            transfer_saga.reactions(store),
            transfer_saga.destination_of,
        )
        service.react(
            "payments", PAYMENTS, store, payments.REACTIONS, mark_orphans(store, PAYMENTS)
        )
        service.react("cards", CARDS, store, cards.reactions(store), mark_orphans(store, CARDS))
        for writer in store.writers:
            service.every(
                "redelivery", _RESTORE_CHECK_SECONDS, partial(redeliver_if_restored, store, writer)
            )

        schema, tables = SCHEMAS["read_database_url"], {"search_path": "live, public"}
        url = settings.read_database_url.get_secret_value()
        projections = await service.open_database(url, schema, size=2, **tables)
        service.recovery.use(LedgerRepairs(store, projections))
        service.recovery.keep_answering_reads()
        service.project(
            projector.CONSUMER,
            ACCOUNTS,
            projections,
            projector.apply,
            _READ_LAG_SECONDS,
            forget=projector.forget,
        )

        if replica := settings.read_replica_url:
            url = replica.get_secret_value()
        queries = await service.open_database(url, schema, replica=bool(replica), **tables)
        refresh = partial(metrics.refresh, queries, service.clock)
        service.every("metrics", metrics.REFRESH_SECONDS, refresh)
        reads = ProjectedReads(ReadSide(queries), store, service.clock)
        service.server.add(SERVICE, SimpleNamespace(**handlers), reads)

    Service("accounts", settings).run(wire)
