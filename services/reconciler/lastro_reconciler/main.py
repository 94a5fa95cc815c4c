from lastro.accounts.catalog import ACCOUNTS
from lastro.cards.catalog import CARDS
from lastro.payments.catalog import PAYMENTS
from lastro.reconciler.v1.reconciler_pb2 import DESCRIPTOR
from lastro_reconciler.adapters.customers import Customers
from lastro_reconciler.adapters.downloads import Downloads
from lastro_reconciler.api.balances import Balances
from lastro_reconciler.api.breaks import Breaks
from lastro_reconciler.api.doubts import Doubts
from lastro_reconciler.api.files import Files
from lastro_reconciler.domain.case import CASES
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.settings import SCHEMAS, ReconcilerSettings
from lastro_reconciler.store import cards, ledger, log, payments
from lastro_reconciler.store.questions import Questions
from lastro_reconciler.workers.conta_pi import ContaPi
from lastro_reconciler.workers.gauges import Gauges
from lastro_reconciler.workers.inquiry import Inquiry
from lastro_reconciler.workers.rerun import Rerun
from lastro_reconciler.workers.review import Review
from lastro_runtime.service import Service

_STEP_SECONDS = 0.25


def main() -> None:
    settings = ReconcilerSettings.load()
    thresholds, schema = Thresholds.of(settings), SCHEMAS["database_url"]

    async def wire(service: Service) -> None:
        store, clock = await service.open_store(CASES, schema, log.index), service.clock
        service.project(
            ledger.CONSUMER, ACCOUNTS, store.database, ledger.apply, forget=ledger.forget
        )
        service.project(
            payments.CONSUMER, PAYMENTS, store.database, payments.apply, forget=payments.forget
        )
        service.project(cards.CONSUMER, CARDS, store.database, cards.apply, forget=cards.forget)

        # Comparisons have connections of their own, so that a long one keeps nothing waiting.
        url = settings.database_url.get_secret_value()
        database = await service.open_database(url, schema, work_mem=settings.work_mem)
        downloads = Downloads(settings)
        await service.resources.enter_async_context(downloads.client)
        questions = Questions(store, thresholds, clock)
        review = Review(store, database, thresholds, clock)
        conta_pi = ContaPi(database, questions, downloads, thresholds, clock)
        service.every("inquiry", _STEP_SECONDS, Inquiry(store, questions, thresholds, clock).step)
        service.every("Conta PI", _STEP_SECONDS, conta_pi.step)
        service.every("short days", thresholds.interval.total_seconds(), conta_pi.reread_short_days)
        service.every("closings", thresholds.interval.total_seconds(), conta_pi.ask_for_closings)
        service.every("review", thresholds.interval.total_seconds(), review.run)
        service.every(
            "gauges", thresholds.interval.total_seconds(), Gauges(database, thresholds).update
        )

        customers = Customers(service.bank)
        service.server.add(
            DESCRIPTOR.services_by_name["ReconcilerService"],
            Balances(
                store, Rerun(database, questions, thresholds, clock).steps, review.run, thresholds
            ),
            Files(database, review.run, clock),
            Breaks(store, customers, clock),
            Doubts(store, customers),
        )

    Service("reconciler", settings).run(wire)
