"""What the reconciler exposes to Prometheus, and its warning when the Conta PI runs low."""

from datetime import datetime
from itertools import product

import structlog
from prometheus_client import Gauge

from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import balances, breaks, doubts, missing_files
from lastro_runtime.db.pool import Database

OPEN_BREAKS = Gauge("lastro_open_breaks", "Breaks that are open.", ["kind", "counterparty"])
OPEN_BREAKS_CENTS = Gauge(
    "lastro_open_breaks_cents",
    "The differences of the open breaks, each taken as positive.",
    ["kind", "counterparty"],
)
CONTA_PI_BALANCE_CENTS = Gauge(
    "lastro_conta_pi_balance_cents", "What the Conta PI can spend. NaN before the first camt.053."
)
CONTA_PI_LOW = Gauge("lastro_conta_pi_low", "1 while the Conta PI is under its warning level.")
DOUBTS = Gauge("lastro_doubts", "Payments whose outcome is unknown.")
COMPARED_TIMESTAMP_SECONDS = Gauge(
    "lastro_compared_timestamp_seconds",
    "The instant up to which a counterparty has been compared with the ledger, with no gap.",
    ["counterparty"],
)

logger = structlog.get_logger()


class Gauges:
    def __init__(self, database: Database, thresholds: Thresholds) -> None:
        self._database = database
        self._thresholds = thresholds
        self._low = False
        CONTA_PI_BALANCE_CENTS.set(float("nan"))

    async def update(self) -> None:
        totals = await breaks.open_totals(self._database)
        for kind, whose in product(pb.BreakKind.values()[1:], pb.Counterparty.values()):
            labels = pb.BreakKind.Name(kind).removeprefix("BREAK_KIND_").lower(), _label(whose)
            count, cents = totals.get((kind, whose), (0, 0))
            OPEN_BREAKS.labels(*labels).set(count)
            OPEN_BREAKS_CENTS.labels(*labels).set(cents)
        DOUBTS.set(await doubts.count(self._database))
        for counterparty, time in (await self._compared_without_gap()).items():
            COMPARED_TIMESTAMP_SECONDS.labels(_label(counterparty)).set(time.timestamp())

        if conta_pi := await balances.conta_pi(self._database):
            low = conta_pi.available_cents < self._thresholds.low_cents
            if low and not self._low:
                logger.warning("the Conta PI is low", available_cents=conta_pi.available_cents)
            self._low = low
            CONTA_PI_BALANCE_CENTS.set(conta_pi.available_cents)
            CONTA_PI_LOW.set(low)

    async def _compared_without_gap(self) -> dict[int, datetime]:
        times = await balances.compared_until(self._database)
        for counterparty in missing_files.BY_FILE:
            gaps = await missing_files.gaps(self._database, counterparty)
            if starts := [gap.start_time for gap in gaps if not gap.resolved]:
                times[counterparty] = min(starts[0], times.get(counterparty, starts[0]))
        return times


def _label(counterparty: int) -> str:
    name = (
        pb.Counterparty.Name(pb.Counterparty.ValueType(counterparty))
        .removeprefix("COUNTERPARTY_")
        .lower()
    )
    return name if counterparty else "ledger"
