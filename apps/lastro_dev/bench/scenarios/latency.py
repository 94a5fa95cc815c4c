"""Each load at 70% of its capacity, at a fixed rate, timed from when each call was due."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from itertools import count, cycle
from time import perf_counter

from lastro_dev.bench.measurement import Report, percentiles_ms
from lastro_dev.bench.rig import Rig, on_one_stack, verify
from lastro_dev.bench.scenarios.mix import pay_in_rounds
from lastro_dev.bench.traffic import FULL_LOAD_ENV, Traffic, open_traffic
from lastro_rails.iso8583 import Code, Kind, Request
from lastro_sandbox.cards.connection import GatewayConnection

_SHARE_OF_CAPACITY = 0.7
_CALLERS_PER_REPLICA = 128
_FULL_ROUND_SIZE = 400
_PACED_ROUND_SIZE = 100

Call = Callable[[], Awaitable[object]]


@on_one_stack(FULL_LOAD_ENV)
async def run(rig: Rig) -> Report:
    async with open_traffic(rig) as traffic:
        customers = traffic.customers

        async def debit() -> None:
            account_id = customers.random.choice(customers.ids)
            customers.expected_cents[account_id] -= 1
            accounts = customers.bank_for(account_id).accounts
            await accounts.withdraw(account_id=account_id, amount_cents=1)

        report = {"debit": await _measure(rig, "debits", debit), "pix": await _pix(traffic)}
    return report | {"card_authorization": await _authorizations(traffic)}


async def _measure(rig: Rig, what: str, call: Call) -> Report:
    async with rig.timed(f"the capacity for {what}") as full:
        await rig.keep_busy(full, call, callers=rig.callers(_CALLERS_PER_REPLICA))
    rate = full.rate * _SHARE_OF_CAPACITY
    latencies = await _call_at_rate(rig, rate, call)
    return {
        "capacity": round(full.rate),
        "rate": round(rate),
        "latency_ms": percentiles_ms(latencies),
        "processes": full.processes(),
    }


async def _call_at_rate(rig: Rig, rate: float, call: Call) -> list[float]:
    """Whether or not earlier calls are answered. Returns each one's latency, in seconds."""
    latencies, started = [], perf_counter()

    async def one(due: float) -> None:
        await call()
        latencies.append(perf_counter() - due)

    async with asyncio.TaskGroup() as calls:
        for number in range(int(rate * rig.options.seconds)):
            due = started + number / rate
            if (wait_seconds := due - perf_counter()) > 0:
                await asyncio.sleep(wait_seconds)
            calls.create_task(one(due))
    return latencies


async def _pix(traffic: Traffic) -> Report:
    """Inside the whole mix, against the scheme's own indicators."""
    rig = traffic.rig
    full = await pay_in_rounds(traffic, _FULL_ROUND_SIZE)
    rate, start = full.rate * _SHARE_OF_CAPACITY, rig.stack.now()
    await _call_at_rate(rig, rate / _PACED_ROUND_SIZE, lambda: traffic.round(_PACED_ROUND_SIZE))
    await traffic.drain()
    indicators = (await rig.bank.payments.get_timing_indicators(start_time=start)).indicators
    return {
        "capacity": round(full.rate),
        "rate": round(rate),
        "limits": indicators,
        "processes": full.processes(),
    }


async def _authorizations(traffic: Traffic) -> Report:
    """Straight to each replica's gateway in turn, as a network would send them."""
    addresses = traffic.rig.stack.plan.addresses["card_gateway"].split(",")
    gateways = [GatewayConnection(address) for address in addresses]
    turns, serial = cycle(gateways), count(1)

    async def authorize() -> None:
        _, card = traffic.customers.random.choice(traffic.cards)
        request = Request(
            kind=Kind.AUTHORIZATION,
            trace_number="000001",
            retrieval_reference=f"B{next(serial):011}",
            number=card.number,
            expiry=card.expiry,
            amount_cents=1,
        )
        response = await next(turns).exchange(request, request.encode(datetime.now(UTC)))
        verify(response.code == Code.APPROVED, "every authorization is approved")

    try:
        return await _measure(traffic.rig, "card authorizations", authorize)
    finally:
        await asyncio.gather(*(gateway.close() for gateway in gateways))
