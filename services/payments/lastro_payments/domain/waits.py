"""What each state waits for. It follows from the state alone, so a restart forgets nothing."""

from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from lastro.payments import states
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.domain import sending, verdicts
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix import receiving
from lastro_payments.domain.pix.operations import SpiOperation
from lastro_payments.domain.rules import BLOCK_PERIOD, PaymentRules
from lastro_runtime.domain import UnitOfWork


class Queue(StrEnum):
    NONE = ""
    LEDGER = "ledger"
    """Immediate orders that wait for their hold. They count in the primary channel's backlog."""
    PRIMARY_ORDERS = "primary-orders"
    SECONDARY_ORDERS = "secondary-orders"
    # Apart from orders, so that a backlog of ours never makes another bank's customer wait.
    PRIMARY_ANSWERS = "primary-answers"
    SECONDARY_ANSWERS = "secondary-answers"
    SPI_OPERATIONS = "errands"
    ON_US = "on-us"
    LIQUIDITY = "liquidity"
    BOLETO_ORDERS = "boleto-orders"
    BOLETO_SENT = "boleto-sent"
    BOLETO_DOUBTS = "boleto-doubts"
    # Scheduled Pix wait in these to be started. Their due time is the earliest, and no deadline.
    SCHEDULED_SPI = "scheduled-spi"
    SCHEDULED_ON_US = "scheduled-on-us"
    # Once started, they wait in these for their holds.
    SCHEDULED_SPI_HOLDS = "scheduled-spi-holds"
    SCHEDULED_ON_US_HOLDS = "scheduled-on-us-holds"


class ScheduleRoute(NamedTuple):
    """The queues that a scheduled Pix passes through, in order."""

    waiting: Queue
    holding: Queue
    leaving: Queue


SPI_ROUTE = ScheduleRoute(Queue.SCHEDULED_SPI, Queue.SCHEDULED_SPI_HOLDS, Queue.SECONDARY_ORDERS)
ON_US_ROUTE = ScheduleRoute(Queue.SCHEDULED_ON_US, Queue.SCHEDULED_ON_US_HOLDS, Queue.ON_US)
WITH_DEADLINES = [queue for queue in Queue if queue not in (SPI_ROUTE.waiting, ON_US_ROUTE.waiting)]

ORDERS = {pb.CHANNEL_PRIMARY: Queue.PRIMARY_ORDERS, pb.CHANNEL_SECONDARY: Queue.SECONDARY_ORDERS}
ANSWERS = {pb.CHANNEL_PRIMARY: Queue.PRIMARY_ANSWERS, pb.CHANNEL_SECONDARY: Queue.SECONDARY_ANSWERS}


class Wait(NamedTuple):
    queue: Queue = Queue.NONE
    """Whose work it waits for."""
    due_time: datetime | None = None
    """When `time_out` applies to it."""


def wait_of(state: object, rules: PaymentRules) -> Wait | None:
    """None once nothing more is expected."""
    if isinstance(state, Payment):
        return (_boleto_wait if state.rail == pb.RAIL_BOLETO else _pix_wait)(state, rules)
    if isinstance(state, SpiOperation) and state.pending and not state.sent:
        return Wait(Queue.LIQUIDITY if state.movement else Queue.SPI_OPERATIONS)
    return None


def is_overdue(payment: Payment, now: datetime, rules: PaymentRules) -> bool:
    """Whether a deadline has passed. A scheduled Pix's time to run is none."""
    wait = wait_of(payment, rules)
    if wait is None or wait.due_time is None:
        return False
    return wait.queue in WITH_DEADLINES and wait.due_time <= now


def time_out(unit: UnitOfWork[Any], payment: Payment, rules: PaymentRules) -> None:
    wait = wait_of(payment, rules)
    if wait is None or wait.due_time is None or unit.now < wait.due_time:
        return
    match payment.state:
        case states.SCHEDULED:
            sending.run_scheduled(unit, payment, rules)
        case states.VALIDATED | states.RESERVED if not sending.must_finish(unit, payment):
            sending.expire(unit, payment, rules)
        case states.SENT | states.ACCEPTED:
            verdicts.doubt(unit, payment, rules)
        case states.BLOCKED:
            receiving.release_block(unit, payment, "72 hours have passed")


def _pix_wait(payment: Payment, rules: PaymentRules) -> Wait | None:
    queue = (ORDERS if payment.outbound else ANSWERS).get(payment.pix.channel, Queue.ON_US)
    answering = queue if payment.owes_answer else Queue.NONE
    route = ON_US_ROUTE if payment.on_us else SPI_ROUTE
    match payment.state:
        case states.SCHEDULED:
            return Wait(route.waiting, sending.run_time(payment))
        case states.VALIDATED if payment.is_scheduled:
            return Wait(route.holding, sending.send_deadline(payment, rules))
        case states.VALIDATED:
            behind = Queue.LEDGER if queue is Queue.PRIMARY_ORDERS else Queue.NONE
            return Wait(behind, sending.send_deadline(payment, rules))
        case states.RESERVED:
            return Wait(queue, sending.send_deadline(payment, rules))
        case states.RECEIVED:
            return Wait(queue)
        case states.SENT | states.ACCEPTED:
            return Wait(answering, verdicts.verdict_deadline(payment, rules))
        case states.BLOCKED:
            ends = None if payment.returning_cents else payment.state_time + BLOCK_PERIOD
            return Wait(answering, ends)
    if states.is_at_rest(payment.direction, payment.state) and not payment.owes_answer:
        return None
    return Wait(answering)


def _boleto_wait(payment: Payment, rules: PaymentRules) -> Wait | None:
    match payment.state:
        case states.VALIDATED:
            return Wait(due_time=payment.start_time + rules.boleto_sending)
        case states.RESERVED:
            return Wait(Queue.BOLETO_ORDERS, payment.start_time + rules.boleto_sending)
        case states.SENT:
            return Wait(Queue.BOLETO_SENT, payment.state_time + rules.boleto_verdict)
        case states.INDETERMINATE:
            return Wait(Queue.BOLETO_DOUBTS)
    return None if states.is_at_rest(payment.direction, payment.state) else Wait()
