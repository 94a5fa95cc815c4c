"""What the reconciler exposes to Prometheus, and its warning when the Conta PI runs low."""

from datetime import datetime
from functools import partial
from itertools import product

import structlog
from prometheus_client import Gauge

from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.thresholds import Thresholds
from lastro_reconciler.store import balances, breaks, doubts, missing_files
from lastro_runtime.db.pool import Database

_Gauge = partial(Gauge, registry=None)

OPEN_BREAKS = _Gauge("lastro_open_breaks", "Breaks that are open.", ["kind", "counterparty"])
OPEN_BREAKS_CENTS = _Gauge(
    "lastro_open_breaks_cents",
    "The differences of the open breaks, each taken as positive.",
    ["kind", "counterparty"],
)
CONTA_PI_BALANCE_CENTS = _Gauge(
    "lastro_conta_pi_balance_cents", "What the Conta PI can spend. NaN before the first camt.053."
)
CONTA_PI_LOW = _Gauge("lastro_conta_pi_low", "1 while the Conta PI is under its warning level.")
DOUBTS = _Gauge("lastro_doubts", "Payments whose outcome is unknown.")
COMPARED_TIMESTAMP_SECONDS = _Gauge(
    "lastro_compared_timestamp_seconds",
    "The instant up to which a counterparty has been compared with the ledger, with no gap.",
    ["counterparty"],
)
LEADER_GAUGES = (
    OPEN_BREAKS,
    OPEN_BREAKS_CENTS,
    CONTA_PI_BALANCE_CENTS,
    CONTA_PI_LOW,
    DOUBTS,
    COMPARED_TIMESTAMP_SECONDS,
)

logger = structlog.get_logger()


class Gauges:
    def __init__(self, database: Database, thresholds: Thresholds) -> None:
        self._database = database
        self._thresholds = thresholds
        self._was_low = False
        CONTA_PI_BALANCE_CENTS.set(float("nan"))

    async def update(self) -> None:
        totals = await breaks.open_totals(self._database)
        kinds = [kind for kind in pb.BreakKind.values() if kind != pb.BREAK_KIND_UNSPECIFIED]
        for kind, counterparty in product(kinds, pb.Counterparty.values()):
            kind_label = pb.BreakKind.Name(kind).removeprefix("BREAK_KIND_").lower()
            total = totals.get((kind, counterparty), breaks.OpenTotal())
            OPEN_BREAKS.labels(kind_label, _label(counterparty)).set(total.break_count)
            OPEN_BREAKS_CENTS.labels(kind_label, _label(counterparty)).set(total.cents)
        DOUBTS.set(await doubts.count(self._database))
        for compared, time in (await self._compared_without_gap()).items():
            COMPARED_TIMESTAMP_SECONDS.labels(_label(compared)).set(time.timestamp())

        if conta_pi := await balances.read_conta_pi(self._database):
            low = conta_pi.available_cents < self._thresholds.low_cents
            if low and not self._was_low:
                logger.warning("the Conta PI is low", available_cents=conta_pi.available_cents)
            self._was_low = low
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
    if counterparty == pb.COUNTERPARTY_UNSPECIFIED:
        return "ledger"
    name = pb.Counterparty.Name(pb.Counterparty.ValueType(counterparty))
    return name.removeprefix("COUNTERPARTY_").lower()
