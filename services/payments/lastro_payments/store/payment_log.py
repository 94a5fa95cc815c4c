"""The payments log, as its background work uses it."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar
from uuid import uuid4

from lastro_payments.domain.model import PaymentCommand, State
from lastro_payments.domain.payment import Payment
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.domain import INTERNAL, CallContext, Command, Record, UnitOfWork
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.batch import Batch
from lastro_runtime.eventstore.store import EventStore

T = TypeVar("T")
Decide = Callable[[UnitOfWork[State], Any], object]


def internal_command(
    keys: Sequence[str], cause: str, decide: Decide, caller: str = "payments"
) -> PaymentCommand:
    """A command that arises inside the bank. `decide` gets the state of the first key.

    A payment's later facts carry the person and the trace of its first.
    """

    def run(unit: UnitOfWork[State]) -> None:
        if isinstance(state := unit[keys[0]], Payment):
            command.context = CallContext(caller, state.person, state.trace)
        decide(unit, state)

    command = Command(keys, run, cause=INTERNAL + cause, context=CallContext(caller))
    return command


def unique_cause(name: str) -> str:
    """A cause that never repeats, for a step whose decision is idempotent by itself."""
    return f"{name}/{uuid4().hex[:12]}"


def readers(keys: Iterable[str], into: dict[str, Any]) -> list[PaymentCommand]:
    def reader(key: str) -> PaymentCommand:
        return Command([key], lambda unit: into.__setitem__(key, unit[key]))

    return [reader(key) for key in keys]


class PaymentLog:
    def __init__(self, store: EventStore[State]) -> None:
        self.store = store
        self.database = store.database
        self._outcomes = BatchLoader(self._find_outcomes)

    async def read(self, keys: Iterable[str]) -> dict[str, Any]:
        """The state of each key that has one."""
        found: dict[str, Any] = {}
        await self.submit(readers(keys, found))
        return {key: state for key, state in found.items() if state is not None}

    async def submit(self, commands: Sequence[PaymentCommand]) -> None:
        """Raises the first failure, once all have been tried."""
        for result in await self.store.submit_all(commands):
            if isinstance(result, Exception):
                raise result

    async def transact(
        self, commands: Sequence[PaymentCommand], work: Callable[[Batch[State]], Awaitable[T]]
    ) -> T:
        """For facts that must share a commit with rows. `work` may be rerun, and commits once."""
        return await self.store.writers[0].transact(commands, (), work)

    async def has_decided(self, key: str, request_id: str) -> bool:
        """Lets a retry skip a call to the outside, whose result it would not use."""
        return await self.outcome(key, request_id) is not None

    async def outcome(self, key: str, request_id: str) -> Record | log.Refused | None:
        return await self._outcomes.get((key, request_id))

    async def _find_outcomes(
        self, causes: Collection[log.Pair]
    ) -> dict[log.Pair, Record | log.Refused]:
        async with self.database.transaction(begin=log.BEGIN_PROBES) as db:
            return await log.find_outcomes(db, causes)
