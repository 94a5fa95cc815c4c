"""Each load at 70% of its capacity, at a fixed rate, timed from when each call was due."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from itertools import count
from time import perf_counter

from lastro_dev.bench.rig import Report, Rig, percentiles_ms, verify
from lastro_dev.bench.traffic import NO_TOKEN_BUCKET, Traffic, open_traffic
from lastro_rails.iso8583 import Code, Kind, Request
from lastro_sandbox.cards.connection import GatewayConnection

ENV = NO_TOKEN_BUCKET
_LOAD = 0.7
_CALLERS = 128
_ROUND = 20

Call = Callable[[], Awaitable[int]]


async def run(rig: Rig) -> Report:
    async with open_traffic(rig) as traffic:
        customers = traffic.customers

        async def debit() -> int:
            account_id = customers.random.choice(customers.ids)
            customers.expected_cents[account_id] -= 1
            await rig.bank.accounts.withdraw(account_id=account_id, amount_cents=1)
            return 1

        report = {"debit": await _measure(rig, "debits", debit), "pix": await _pix(traffic)}
    return report | {"card_authorization": await _authorizations(traffic)}


async def _measure(rig: Rig, what: str, call: Call) -> Report:
    async with rig.timed(f"the capacity for {what}") as full:
        await rig.keep_busy(full, _CALLERS, call)
    latencies = await _arrive(rig, full.rate * _LOAD, call)
    rates = {"capacity": round(full.rate), "rate": round(full.rate * _LOAD)}
    return {**rates, "latency_ms": percentiles_ms(latencies)}


async def _arrive(rig: Rig, rate: float, call: Call) -> list[float]:
    latencies, started = [], perf_counter()

    async def one(due: float) -> None:
        await call()
        latencies.append(perf_counter() - due)

    async with asyncio.TaskGroup() as calls:
        for number in range(int(rate * rig.seconds)):
            if (early := (due := started + number / rate) - perf_counter()) > 0:
                await asyncio.sleep(early)
            calls.create_task(one(due))
    return latencies


async def _pix(traffic: Traffic) -> Report:
    """Inside the whole mix, against the scheme's own indicators."""
    rig = traffic.rig
    async with rig.timed("the capacity for mixed payments") as full:
        await rig.keep_busy(full, 4, lambda: traffic.round(20 * _ROUND))
        await traffic.drain()
    start = rig.stack.now()
    await _arrive(rig, full.rate * _LOAD / (5 * _ROUND), lambda: traffic.round(5 * _ROUND))
    await traffic.drain()
    indicators = (await rig.bank.payments.get_timing_indicators(start_time=start)).indicators
    return {"capacity": round(full.rate), "rate": round(full.rate * _LOAD), "limits": indicators}


async def _authorizations(traffic: Traffic) -> Report:
    """Straight to the gateway, as a network would send them."""
    link, serial = GatewayConnection(traffic.rig.stack.plan.addresses["card_gateway"]), count(1)

    async def authorize() -> int:
        _, card = traffic.customers.random.choice(traffic.cards)
        request = Request(
            kind=Kind.AUTHORIZATION,
            trace_number="000001",
            retrieval_reference=f"B{next(serial):011}",
            number=card.number,
            expiry=card.expiry,
            amount_cents=1,
        )
        response = await link.exchange(request, request.encode(datetime.now(UTC)))
        verify(response.code == Code.APPROVED, "every authorization is approved")
        return 1

    try:
        return await _measure(traffic.rig, "card authorizations", authorize)
    finally:
        await link.close()
