"""The last check before held money leaves, on any rail: the account may have been blocked since.

The copy of the accounts may be late, so it is first brought up to the ledger's head. What the
ledger cannot confirm waits, and expires unsent if that lasts.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from time import monotonic

from lastro.errors import Refusal
from lastro.ids import partition_of
from lastro.payments.states import RESERVED
from lastro_payments.domain import outbound
from lastro_payments.domain.model import PaymentCommand, State
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store import customers
from lastro_payments.store.account_copy import LEDGER_TIMEOUT_SECONDS, CatchUp
from lastro_payments.store.payment_log import LockedRead, PaymentLog, payment_command, unique_cause
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import Outcome
from lastro_runtime.eventstore.batch import Batch

_VALID_SECONDS = 2.0


class Clearance:
    """The ledger's word, a moment ago, on the accounts of some partitions."""

    def __init__(
        self, payment_log: PaymentLog, rules: PaymentRules, partitions: Collection[int]
    ) -> None:
        self._payment_log = payment_log
        self._rules = rules
        self._partitions = partitions
        self._expiry = monotonic() + _VALID_SECONDS
        self._rejections: dict[str, PaymentCommand] = {}

    @property
    def expires_soon(self) -> bool:
        return monotonic() > self._expiry - _VALID_SECONDS / 2

    def covers(self, payment: Payment) -> bool:
        return monotonic() < self._expiry and partition_of(payment.account_id) in self._partitions

    async def held_back(self, db: Connection, states: Iterable[State]) -> set[str]:
        """The payments that must not leave now. Ask in the transaction that would send them."""
        leaving = [each for each in states if isinstance(each, Payment) and each.state == RESERVED]
        if not leaving:
            return set()
        payers = await customers.read(db, {payment.account_id for payment in leaving})
        held_back = set()
        for payment in leaving:
            if not self.covers(payment):
                held_back.add(payment.payment_id)
                continue
            try:
                outbound.require_may_leave(payment, payers[payment.account_id])
            except Refusal as refusal:
                held_back.add(payment.payment_id)
                stop = partial(outbound.stop, refusal=refusal, rules=self._rules)
                rejection = payment_command(payment.lock_keys, unique_cause("stop"), stop)
                self._rejections[payment.payment_id] = rejection
        return held_back

    async def commit(self, commands: Mapping[str, PaymentCommand]) -> list[str]:
        """Runs, for each payment that may leave, its command. Returns those payments' ids."""
        reading = LockedRead(commands)

        async def run_cleared(batch: Batch[State]) -> dict[str, Outcome | Exception]:
            states = await reading.run(batch)
            held_back = await self.held_back(batch.db, states.values())
            cleared = [key for key in commands if key not in held_back]
            return {key: await batch.execute(commands[key]) for key in cleared}

        locking = [*reading.commands, *commands.values()]
        results = await self._payment_log.transact(locking, run_cleared)
        await self.reject_refused()
        for result in results.values():
            if isinstance(result, Exception):
                raise result
        return list(results)

    async def reject_refused(self) -> None:
        """In a later commit, since a rejection writes to keys that sending does not load."""
        if self._rejections:
            await self._payment_log.submit(list(self._rejections.values()))


class PayerCheck:
    def __init__(self, payment_log: PaymentLog, catch_up: CatchUp, rules: PaymentRules) -> None:
        self._payment_log = payment_log
        self._catch_up = catch_up
        self._rules = rules

    async def ask_ledger(self, payment_ids: Iterable[str]) -> Clearance:
        """A payment shares its account's partition, so only those partitions are read."""
        partitions = {partition_of(payment_id) for payment_id in payment_ids}
        confirmed = await self._catch_up.run(partitions, LEDGER_TIMEOUT_SECONDS)
        return Clearance(self._payment_log, self._rules, confirmed)

    def without_ledger(self) -> Clearance:
        """For work that must go on while the ledger is down. It lets no new order leave."""
        return Clearance(self._payment_log, self._rules, ())
