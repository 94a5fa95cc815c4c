"""Reads after one year of history and after ten, with the cache off."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta
from itertools import cycle, islice
from time import perf_counter

from lastro.accounts.v1.accounts_pb2 import ImportPostingRequest
from lastro.type.v1.party_pb2 import Party
from lastro_cli.output import tell
from lastro_dev.bench.customers import succeeded
from lastro_dev.bench.measurement import Report, percentiles_ms
from lastro_dev.bench.rig import Rig, on_one_stack, verify

_HOLDER = Party(name="Bench Customer", tax_id="52998224725")
_USUAL_ACCOUNTS = 100
_POSTINGS_A_YEAR = 120
_DAYS_BETWEEN_POSTINGS = 3
_IMPORT_BATCH_SIZE = 1000
_READS = 300


@on_one_stack({"LASTRO_CACHED_KEYS": "0"})
async def run(rig: Rig) -> Report:
    now = rig.stack.now()
    openings = range((rig.options.size or _USUAL_ACCOUNTS) + 1)
    opened = await asyncio.gather(
        *(rig.bank.accounts.open_account(holder=_HOLDER, imported=True) for _ in openings)
    )
    busy_id, *ids = (each.account_id for each in opened)
    accounts = rig.bank.with_options(person=_HOLDER.tax_id).accounts
    start, end = now - timedelta(days=60), now - timedelta(days=30)

    async def statement(account_id: str) -> None:
        page = await accounts.list_entries(account_id=account_id, start_time=start, end_time=end)
        verify(len(page.entries) == _POSTINGS_A_YEAR // 12, "a month has its postings")

    figures = {}
    for name, years in {"one_year": range(1), "ten_years": range(1, 10)}.items():
        numbers = range(years.start * _POSTINGS_A_YEAR, years.stop * _POSTINGS_A_YEAR)
        ages_days = (_DAYS_BETWEEN_POSTINGS * number + 1 for number in numbers)
        await _import(rig, ((account_id, days) for days in ages_days for account_id in ids))
        figures[name] = {
            "statement_ms": await _median_ms(statement, ids),
            "balance_ms": await _median_ms(lambda each: accounts.get_balance(account_id=each), ids),
            "rehydration_ms": await _rehydration_ms(rig, ids),
        }
    # With its opening, 99 events past a snapshot: the longest tail that there can be.
    await _import(rig, ((busy_id, 1) for _ in range(1000 * len(ids) + 98)))
    busy = {"events": 1000 * len(ids) + 99, "rehydration_ms": await _rehydration_ms(rig, [busy_id])}
    return figures | {"one_busy_account": busy}


async def _import(rig: Rig, postings: Iterable[tuple[str, int]]) -> None:
    """Each posting is an account and an age in days."""
    tell("Importing history...")
    now = rig.stack.now()
    requests = (
        ImportPostingRequest(account_id=each, amount_cents=1, effective_time=now - timedelta(days))
        for each, days in postings
    )
    while batch := list(islice(requests, _IMPORT_BATCH_SIZE)):
        succeeded((await rig.bank.accounts.batch_import_postings(requests=batch)).results)
    await rig.settle()


async def _median_ms(read: Callable[[str], Awaitable[object]], ids: list[str]) -> float:
    latencies = []
    for account_id in islice(cycle(ids), _READS):
        started = perf_counter()
        await read(account_id)
        latencies.append(perf_counter() - started)
    return percentiles_ms(latencies)["p50"]


async def _rehydration_ms(rig: Rig, ids: list[str]) -> float:
    """The mean, by the service's own metric, of loads that were made one at a time."""

    async def seconds_so_far() -> float:
        metric, replicas = "lastro_rehydration_seconds_sum", rig.stack.plan.replicas_of("accounts")
        return sum([await rig.stack.metric(replica, metric) for replica in replicas])

    before = await seconds_so_far()
    await _median_ms(lambda each: rig.bank.accounts.get_account(account_id=each), ids)
    return round((await seconds_so_far() - before) / _READS * 1000, 2)
