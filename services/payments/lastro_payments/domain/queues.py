"""The queues in which unfinished payments wait for a worker. Their values are stored."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from lastro.payments.v1 import resources_pb2 as pb


class Queue(StrEnum):
    NONE = ""
    """No worker has anything to do, though a deadline may be running."""
    LEDGER = "ledger"
    """Immediate orders that wait for their hold. They count in the primary channel's backlog."""
    PRIMARY_ORDERS = "primary-orders"
    SECONDARY_ORDERS = "secondary-orders"
    # Answers queue apart from orders, so that our backlog never delays another bank's customer.
    PRIMARY_ANSWERS = "primary-answers"
    SECONDARY_ANSWERS = "secondary-answers"
    SPI_OPERATIONS = "errands"
    ON_US = "on-us"
    LIQUIDITY = "liquidity"
    BOLETO_ORDERS = "boleto-orders"
    BOLETO_SENT = "boleto-sent"
    BOLETO_DOUBTS = "boleto-doubts"
    # Scheduled Pix wait in these to be started. Their due time is when to start, not a deadline.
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
    """The queue whose worker acts next."""
    due_time: datetime | None = None
    """When `waits.time_out` acts on it."""
