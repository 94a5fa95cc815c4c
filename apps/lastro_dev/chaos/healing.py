"""After the storm: every unknown call gets its answer, and every deadline passes."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import count
from uuid import uuid4

from msgspec.structs import replace

from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro.payments.v1.report_resources_pb2 import (
    REPORT_STATE_REJECTED,
    REPORT_STATE_SENT,
    REPORT_STATE_WAITING,
    PixReport,
)
from lastro.payments.v1.resources_pb2 import OUTCOME_PENDING
from lastro.payments.v1.shop_resources_pb2 import WEBHOOK_DELIVERY_STATE_PENDING
from lastro.reconciler.v1.resources_pb2 import BREAK_KIND_ORPHAN_HOLD, Counterparty
from lastro_dev.chaos import book_calls, fraud_calls, ledger_calls, people_calls
from lastro_dev.chaos.clients import Clients
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.world import World
from lastro_rails.dict_api.fraud import RecoveryStatus, RefundStatus
from lastro_sandbox.boleto.control import Fate, Outage
from lastro_sandbox.pix.control import Faults

_STEP = timedelta(seconds=20)
_PAST_EVERY_DEADLINE = timedelta(days=3, minutes=5)
_POLL_SECONDS = 0.25
_OPEN_REPORTS = (REPORT_STATE_WAITING, REPORT_STATE_SENT, REPORT_STATE_REJECTED)
_ENDED_RECOVERIES = (RecoveryStatus.COMPLETED, RecoveryStatus.CANCELLED)
_AT_ONCE = 500
_LINES_PER_PART = 10_000


async def heal(clients: Clients, doing: Callable[[str], None]) -> None:
    """Returns only when nothing is left unfinished, so the caller must bound it."""
    world = clients.world
    doing("restarting processes")
    await world.wait_until_up()
    await world.outside.spi.set_faults(Faults())
    await world.outside.clearing.set_outage(Outage.NONE)
    for line in clients.silent_boletos:
        await world.outside.clearing.set_fate(line, Fate.OK)
    await _stop_losing_returns(world)

    doing("waiting for consumers")
    await world.stack.caught_up()  # If one has stopped for good, some calls would never settle.
    doing("settling unknown calls")
    clients.timeout_seconds = 60
    await _repeat_until_known(clients.calls)
    # A replica whose clock was slow may have refused the storm's closing.
    await _repeat_until_known([book_calls.close_month(clients)])
    doing("waiting for consumers")
    await world.stack.caught_up()
    ours = [hold async for hold in world.bank.accounts.iter_holds(owner=world.bank.session.caller)]
    await _repeat_until_known(
        [ledger_calls.release(clients, h.account_id, h.reference) for h in ours]
    )
    await _pass_deadlines(clients, doing)
    doing("uploading the counterparties' files")
    for counterparty in "card", "boleto":
        await _upload_file(world, counterparty)
    doing("reading for each person")
    await _repeat_until_known(people_calls.read_at_rest(clients))


async def count_pending_payments(world: World) -> int:
    pending = PaymentFilter(outcome=OUTCOME_PENDING)
    summary = await world.bank.payments.summarize_payments(filter=pending)
    return sum(group.count for group in summary.groups)


async def _stop_losing_returns(world: World) -> None:
    """A lost refund is proved unpaid after twelve hours, and the bank then tries ten times."""
    for operation in await world.outside.spi.operations():
        if operation.return_fate == "lost" and operation.state == "settled":
            await world.outside.spi.plant(replace(operation, return_fate="ok"))


async def _repeat_until_known(calls: Sequence[Call]) -> None:
    """The same request under the same id, until the bank says what became of it."""
    # An answer such as "not found" may have overtaken a try that then took effect: ask again.
    unknown = [call for call in calls if call.status == "unknown" or call.is_in_doubt]
    unknown = [call for call in unknown if call.can_be_repeated]  # The checker reports the rest.
    while unknown:
        asked, unknown = unknown[:_AT_ONCE], unknown[_AT_ONCE:]
        await asyncio.gather(*(call.attempt() for call in asked))
        unknown += [call for call in asked if call.status == "unknown"]
        await asyncio.sleep(0.05)


async def _pass_deadlines(clients: Clients, doing: Callable[[str], None]) -> None:
    """Moves the clocks on in small steps while that finishes something, and then leaps.

    There is always one leap, for holds that expire. Further ones are put off longer each time,
    because the reconciler then has to close each day that was skipped.
    """
    world = clients.world
    unfinished_before: dict[str, int] | None = None
    steps_without_progress = 0
    for leap_count in count():
        while steps_without_progress < 3 * 8**leap_count:
            await _decide_cases(clients)
            unfinished = await _unfinished(clients)
            # Twice in a row, since the end of one fraud case can begin another.
            if leap_count and not (unfinished or unfinished_before):
                return
            doing(f"waiting for {unfinished}")
            if unfinished == unfinished_before:
                steps_without_progress += 1
            else:
                steps_without_progress = 0
            unfinished_before = unfinished
            world.advance(_STEP)
            await asyncio.sleep(_POLL_SECONDS)
        world.advance(_PAST_EVERY_DEADLINE)


async def _decide_cases(clients: Clients) -> None:
    waiting = clients.world.bank.payments.iter_fraud_cases(states=fraud_calls.FOR_AN_ANALYST)
    await _repeat_until_known([fraud_calls.decide(clients, case) async for case in waiting])


async def _upload_file(world: World, counterparty: str) -> None:
    """As operators do each day. A day whose file never comes is a break."""
    lines, upload_id = await world.outside.spi.statement(counterparty), uuid4().hex
    starts = range(0, len(lines), _LINES_PER_PART)
    for number, start in enumerate(starts):
        part = lines[start : start + _LINES_PER_PART]
        await world.bank.reconciler.upload_lines(
            upload_id=upload_id,
            part=number,
            references=[line.reference for line in part],
            dates=[str(line.day) for line in part],
            amounts_cents=[line.amount_cents for line in part],
        )
    await world.bank.reconciler.compare_file(
        counterparty=Counterparty.Value(f"COUNTERPARTY_{counterparty.upper()}"),
        upload_id=upload_id,
        part_count=len(starts),
    )


async def _unfinished(clients: Clients) -> dict[str, int]:
    """How much of each kind. Counted in the order in which work flows, so that none is missed."""
    bank, outside = clients.world.bank, clients.world.outside
    moves = [call for call in clients.by_kind["payments.move_liquidity"] if call.answers]
    operations = [
        await bank.payments.get_operation(operation_id=c.answer.operation_id) for c in moves
    ]
    recoveries, requests = await outside.fraud.recoveries(), await outside.fraud.refunds()
    cases = await bank.payments.summarize_fraud_cases()
    activity = await outside.spi.activity()
    counts = {
        "liquidity": sum(operation.outcome == OUTCOME_PENDING for operation in operations),
        "recoveries": sum(each.recovery.status not in _ENDED_RECOVERIES for each in recoveries),
        "refund requests": sum(each.status == RefundStatus.OPEN for each in requests),
        "fraud cases": sum(group.count for group in cases.groups),
        "SPI operations": activity.pending,
        "card advices": await outside.cards.undelivered(),
    }
    counts["payments"] = await count_pending_payments(clients.world)
    deliveries = bank.payments.iter_webhook_deliveries(state=WEBHOOK_DELIVERY_STATE_PENDING)
    counts["webhooks"] = len([each async for each in deliveries])
    reports = bank.payments.iter_pix_reports(states=_OPEN_REPORTS)
    counts["reports"] = sum([_is_under_way(each) async for each in reports])
    if not any(counts.values()):
        await clients.world.stack.caught_up()
        # A hold whose payment a restore lost waits for a person. The checker verifies each.
        orphans = bank.reconciler.iter_breaks(kind=BREAK_KIND_ORPHAN_HOLD)
        holds = {hold.reference async for hold in bank.accounts.iter_holds()}
        counts["holds"] = len(holds - {each.reference async for each in orphans})
    return {name: count for name, count in counts.items() if count}


def _is_under_way(report: PixReport) -> bool:
    return report.state != REPORT_STATE_REJECTED or report.HasField("next_send_time")
