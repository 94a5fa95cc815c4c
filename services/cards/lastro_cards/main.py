"""Puts the cards service together."""

from datetime import timedelta
from functools import partial

from lastro.accounts.catalog import ACCOUNTS
from lastro.cards.catalog import CARDS
from lastro_cards.adapters.forwarder import Forwarder
from lastro_cards.adapters.gateway import Gateway
from lastro_cards.adapters.issuer import Issuer
from lastro_cards.adapters.router import Router
from lastro_cards.adapters.vault import Vault
from lastro_cards.api.access import AccessChecks
from lastro_cards.api.commands import SERVICE, Commands
from lastro_cards.api.peers import PEERS_SERVICE, PeersApi
from lastro_cards.api.reads import Reads
from lastro_cards.api.reviews import Reviews
from lastro_cards.api.vault import VAULT_SERVICE, VaultApi
from lastro_cards.domain.card import CARD_MODEL
from lastro_cards.reactions import restores
from lastro_cards.reactions.closings import Closings
from lastro_cards.settings import SCHEMAS, CardsSettings
from lastro_cards.store.index import index
from lastro_cards.store.queries import Queries
from lastro_cards.store.repairs import CardsRepairs
from lastro_cards.workers.timeouts import SWEEP_SECONDS, end_overdue_holds
from lastro_runtime.service import Service


def main() -> None:
    settings = CardsSettings.load()

    async def wire(service: Service) -> None:
        # The gateway reads all that has arrived at once, so waiting would bring no more.
        schema = SCHEMAS["database_url"]
        store = await service.open_store(CARD_MODEL, schema, index, waits_for_calls=False)
        service.every_for_owned(
            "overdue", SWEEP_SECONDS, partial(end_overdue_holds, store, service.clock)
        )
        service.recovery.use(CardsRepairs())
        closings = Closings(store, service.bank)
        lost_holds = restores.reactions(store, timedelta(days=settings.hold_days))
        service.react(
            "closed accounts", ACCOUNTS, store, {**closings.to_accounts_facts, **lost_holds}
        )
        service.react("issued cards", CARDS, store, closings.to_own_facts)

        vault, access = Vault(store.database, settings), AccessChecks(store, service.bank)
        reads, reviews = Reads(Queries(store), access, service.clock), Reviews(store, service.bank)
        service.server.add(SERVICE, Commands(store, vault, access), reads, reviews)
        callers = settings.reveal_callers.split()
        service.server.add(VAULT_SERVICE, VaultApi(store, vault, access, callers))

        issuer = Issuer(service, store, settings)
        service.server.add(PEERS_SERVICE, PeersApi(issuer))
        # A healthy owner may spend the whole timeout waiting for accounts, so it gets 1 s more.
        forwarder = Forwarder(service, settings.authorization_timeout_seconds + 1)
        gateway = Gateway(Router(vault, forwarder, issuer).answer)
        await service.draining.enter_async_context(gateway.listening(settings))

    Service("cards", settings).run(wire)
