"""`mix` and `ledger` with one replica of each service and with four: what replicas cost in CPU."""

from dataclasses import replace
from typing import NamedTuple

from lastro_dev.bench.measurement import Measurement, Report
from lastro_dev.bench.rig import BenchOptions, open_rig
from lastro_dev.bench.scenarios.ledger import transfer_in_batches
from lastro_dev.bench.scenarios.mix import pay_in_rounds
from lastro_dev.bench.traffic import FULL_LOAD_ENV, open_traffic

_USUAL_REPLICAS = 4
# The targets are for the usual number of replicas.
_MAX_CPU_RATIO = 1.5
_MAX_BUSIEST_RATIO = 0.4
_MIN_LEDGER_RATIO = 0.7


class _Loads(NamedTuple):
    mix: Measurement
    ledger: Measurement

    @property
    def cpu_us_each(self) -> float:
        return self.mix.microseconds_each(self.mix.cpu_seconds)

    @property
    def busiest_us_each(self) -> float:
        return self.mix.microseconds_each(self.mix.busiest_replica.cpu_seconds)


async def run(options: BenchOptions) -> Report:
    replicas = options.replicas or _USUAL_REPLICAS
    one = await _measure(replace(options, replicas=1))
    many = await _measure(replace(options, replicas=replicas))

    comparisons = [
        _compare("mix: CPU us a payment, all processes", one.cpu_us_each, many.cpu_us_each),
        _compare(
            "mix: CPU us a payment, busiest service", one.busiest_us_each, many.busiest_us_each
        ),
        _compare("ledger: transfers a second", one.ledger.rate, many.ledger.rate),
    ]
    if replicas == _USUAL_REPLICAS:
        cpu, busiest, ledger = comparisons
        cpu.update(target=f"at most {_MAX_CPU_RATIO}", met=cpu["ratio"] <= _MAX_CPU_RATIO)
        busiest.update(
            target=f"at most {_MAX_BUSIEST_RATIO}", met=busiest["ratio"] <= _MAX_BUSIEST_RATIO
        )
        ledger.update(
            target=f"at least {_MIN_LEDGER_RATIO}", met=ledger["ratio"] >= _MIN_LEDGER_RATIO
        )
    return many.mix.report("mix with one replica", one.mix.rate) | {
        "mix_with_one_replica": one.mix.details(),
        "ledger_with_one_replica": one.ledger.details(),
        "ledger": many.ledger.details(),
        "comparisons": comparisons,
    }


async def _measure(options: BenchOptions) -> _Loads:
    async with open_rig(options, FULL_LOAD_ENV) as rig:
        async with open_traffic(rig) as traffic:
            mix = await pay_in_rounds(traffic)
        return _Loads(mix, await transfer_in_batches(rig, traffic.customers))


def _compare(measure: str, with_one: float, with_many: float) -> Report:
    return {
        "measure": measure,
        "with_one": round(with_one),
        "with_many": round(with_many),
        "ratio": round(with_many / with_one, 3),
    }
