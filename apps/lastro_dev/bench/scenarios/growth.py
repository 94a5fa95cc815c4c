"""The console's pages and the periodic jobs, after some payments and after ten times as many."""

import asyncio
from time import perf_counter
from typing import NamedTuple

import aiohttp

from lastro_cli.output import tell
from lastro_dev.bench.measurement import Report, percentiles_ms
from lastro_dev.bench.rig import BenchOptions, Rig, open_rig, verify
from lastro_dev.bench.traffic import FULL_LOAD_ENV, Traffic, open_traffic
from lastro_dev.stack.home import CONSOLE_TOKEN
from lastro_dev.stack.plan import Plan

# So that each of these jobs runs several times while the bank is watched at rest.
_FREQUENT_JOBS = {
    "LASTRO_COMPARE_INTERVAL_SECONDS": "2",
    "LASTRO_CHECKPOINT_SECONDS": "2",
    "LASTRO_ENTRY_LIST_LAG_SECONDS": "0",
    "LASTRO_QUERIES_PER_MINUTE": "6000",
}
_GROWTH = 10
_ROUND_SIZE = 500
_ROUNDS_AT_ONCE = 4
_VISITS_PER_PAGE = 9
_STATEMENTS_SHOWN = 12
_LISTS = (
    *("/", "/logs", "/payments", "/payments?state=REJECTED", "/books", "/breaks", "/cases"),
    *("/claims", "/reports", "/webhooks"),
)


class _Costs(NamedTuple):
    payment_count: int
    page_ms: dict[str, float]
    blocks_per_call: dict[tuple[str, str], float]
    """Of each statement that runs while nobody calls the bank, by its database and its text."""
    verified_fact_count: int
    verification_ms: float


async def run(options: BenchOptions) -> Report:
    env = FULL_LOAD_ENV | _FREQUENT_JOBS
    async with open_rig(options, env, _count_statements) as rig, open_traffic(rig) as traffic:
        rounds = max(len(traffic.customers.ids) // _ROUND_SIZE, 1)
        await _pay(traffic, rounds)
        before = await _measure(traffic, rounds * _ROUND_SIZE)
        await _pay(traffic, (_GROWTH - 1) * rounds)
        after = await _measure(traffic, _GROWTH * rounds * _ROUND_SIZE)

    costliest = sorted(after.blocks_per_call.items(), key=lambda each: each[1], reverse=True)
    return {
        "payments_before": before.payment_count,
        "payments_after": after.payment_count,
        "verification_of_one_more_round": {
            "facts_before": before.verified_fact_count,
            "facts_after": after.verified_fact_count,
            "ms_before": before.verification_ms,
            "ms_after": after.verification_ms,
        },
        "pages": [
            {"page": page, "ms_before": before.page_ms[page], "ms_after": ms}
            for page, ms in after.page_ms.items()
        ],
        "statements_at_rest": len(costliest),
        "costliest_statements_at_rest": [
            {
                "database": database,
                "statement": " ".join(text.split())[:70],
                "blocks_before": before.blocks_per_call.get((database, text)),
                "blocks_after": blocks,
            }
            for (database, text), blocks in costliest[:_STATEMENTS_SHOWN]
        ],
    }


def _count_statements(plan: Plan) -> None:
    for server in plan.servers.values():
        server.child.command = [
            *server.child.command,
            "--shared_preload_libraries=pg_stat_statements",
        ]


async def _pay(traffic: Traffic, rounds: int) -> None:
    numbers = iter(range(rounds))

    async def keep_paying() -> None:
        for number in numbers:
            if number % 20 == 0:
                tell(f"Paying: {number * _ROUND_SIZE} of {rounds * _ROUND_SIZE}...")
            await traffic.round(_ROUND_SIZE)

    await asyncio.gather(*(keep_paying() for _ in range(_ROUNDS_AT_ONCE)))
    await traffic.drain()
    await traffic.rig.stack.caught_up()


async def _measure(traffic: Traffic, payment_count: int) -> _Costs:
    rig = traffic.rig
    tell("Verifying, as each night does...")
    await rig.verify_logs(incremental=True)
    await _pay(traffic, rounds=1)
    started = perf_counter()
    fact_count = (await rig.verify_logs(incremental=True)).fact_count
    verification_ms = round((perf_counter() - started) * 1000)
    await _reconcile(rig)
    await _vacuum(rig)
    page_ms = await _time_pages(traffic)
    return _Costs(payment_count, page_ms, await _watch_at_rest(rig), fact_count, verification_ms)


async def _reconcile(rig: Rig) -> None:
    """Or the jobs would still be busy with the latest payments, which are no cost of history."""
    tell("Reconciling...")
    async for update in rig.bank.reconciler.run_reconciliation():
        problem = update.problem
    verify(not problem, f"the reconciliation ends well, but {problem}")


async def _vacuum(rig: Rig) -> None:
    """Autovacuum does this within minutes. Until then, dead rows would count as history."""
    for store in rig.stack.plan.stores:
        async with rig.stack.superuser(store) as db:
            await db.execute("VACUUM ANALYZE")


async def _time_pages(traffic: Traffic) -> dict[str, float]:
    tell("Opening the console's pages...")
    stack, customers = traffic.rig.stack, traffic.customers
    account_id, _ = traffic.cards[0]
    bank = customers.bank_for(account_id)
    (card,) = (await bank.cards.list_cards(account_id=account_id)).cards
    payment, *_ = (await traffic.rig.bank.payments.list_payments(page_size=1)).payments
    paths = {path: path for path in _LISTS} | {
        "an account": f"/accounts/{account_id}",
        "an account's charges": f"/accounts/{account_id}/charges",
        "a card": f"/cards/{card.card_token}",
        "a payment": f"/payments/{payment.payment_id}",
        "the Conta PI's book": "/books/conta-pi",
        "a search": f"/search?q={customers.holders[account_id]}",
    }
    url, cookies = f"http://{stack.plan.addresses['console']}", aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(url, cookie_jar=cookies, raise_for_status=True) as browser:
        await _visit(browser, f"/?token={stack.home.secret(CONSOLE_TOKEN)}")
        return {name: await _median_ms(browser, path) for name, path in paths.items()}


async def _median_ms(browser: aiohttp.ClientSession, path: str) -> float:
    seconds = [await _visit(browser, path) for _ in range(_VISITS_PER_PAGE)]
    return percentiles_ms(seconds)["p50"]


async def _visit(browser: aiohttp.ClientSession, path: str) -> float:
    started = perf_counter()
    async with browser.get(path) as response:
        await response.read()
    return perf_counter() - started


async def _watch_at_rest(rig: Rig) -> dict[tuple[str, str], float]:
    tell("Watching the bank at rest...")
    async with rig.stack.superuser("accounts") as db:
        await db.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
        await db.execute("SELECT pg_stat_statements_reset()")
        await asyncio.sleep(rig.options.seconds)
        rows = await db.fetch(
            """SELECT datname, query,
                   round((shared_blks_hit + shared_blks_read)::numeric / calls)::float8 AS blocks
               FROM pg_stat_statements JOIN pg_database ON pg_database.oid = dbid
               WHERE userid <> current_user::regrole AND calls > 0"""
        )
    return {(row["datname"], row["query"]): row["blocks"] for row in rows}
