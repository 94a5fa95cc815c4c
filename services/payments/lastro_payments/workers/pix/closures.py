"""A closed account gives up its scheduled Pix, and its keys, for its holder to use elsewhere."""

import asyncio
from datetime import timedelta
from typing import NoReturn

import structlog

from lastro.errors import Refusal, Transient
from lastro.payments.errors import DictRateLimited
from lastro.payments.v1.facts_pb2 import PixKeyDeleted
from lastro_payments.adapters.pix.directory import DeletionReason, Directory
from lastro_payments.store import schedule
from lastro_payments.store.customers import Customers
from lastro_payments.store.payment_log import PaymentLog, recording_command, unique_cause
from lastro_runtime.clock import Clock

_MAX_KEYS = 1000
_CLOCK_POLL_SECONDS = 0.5

logger = structlog.get_logger()


async def cancel_missed(payment_log: PaymentLog) -> None:
    """For a Pix that was scheduled just as its account closed, and so escaped the reaction."""
    while account_ids := await schedule.closed_accounts(payment_log.database):
        for account_id in account_ids:
            await schedule.cancel_all(payment_log, account_id)


async def free_keys(
    payment_log: PaymentLog,
    customers: Customers,
    directory: Directory,
    clock: Clock,
    pause: timedelta,
) -> NoReturn:
    """Deletes closed accounts' Pix keys.

    It is a sweep and not a reaction to `AccountClosed`: a DICT outage would stall that reactor,
    which every payment needs.
    """
    while True:
        due_time = clock.now() + pause
        for key in await customers.keys_of_closed(_MAX_KEYS):
            try:
                await _free(payment_log, customers, directory, key)
            except DictRateLimited:
                break
            except (Transient, Refusal) as error:
                logger.warning("a closed account keeps a Pix key for now", reason=error.reason)
        # By the bank's clock, which the local stack can advance.
        while clock.now() < due_time:  # noqa: ASYNC110
            await asyncio.sleep(_CLOCK_POLL_SECONDS)


async def _free(
    payment_log: PaymentLog, customers: Customers, directory: Directory, key: str
) -> None:
    account = await customers.by_key(key)
    if account is None or not account.closed:  # Its holder has moved it meanwhile.
        return
    await directory.delete(key, DeletionReason.ACCOUNT_CLOSURE)
    deleted = recording_command(account.account_id, unique_cause("closure"), PixKeyDeleted(key=key))
    await payment_log.submit([deleted])
