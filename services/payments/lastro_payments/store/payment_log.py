"""The payments log, and the commands that arise inside the bank."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import TypeVar
from uuid import uuid4

from google.protobuf.message import Message

from lastro_payments.domain.model import PaymentCommand, PaymentsUnitOfWork, State, payment_at
from lastro_payments.domain.payment import Payment
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.domain import INTERNAL, CallContext, Command, Record
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.batch import Batch
from lastro_runtime.eventstore.store import EventStore

T = TypeVar("T")


def internal_command(
    keys: Sequence[str],
    cause: str,
    decide: Callable[[PaymentsUnitOfWork], object],
    caller: str = "payments",
) -> PaymentCommand:
    """If the first key is a payment, the new facts carry the person and the trace of its first."""

    def decide_in_context(unit: PaymentsUnitOfWork) -> None:
        if isinstance(state := unit[keys[0]], Payment):
            command.context = CallContext(caller, state.person, state.trace)
        decide(unit)

    command = Command(keys, decide_in_context, cause=INTERNAL + cause, context=CallContext(caller))
    return command


def payment_command(
    keys: Sequence[str],
    cause: str,
    decide: Callable[[PaymentsUnitOfWork, Payment], object],
    caller: str = "payments",
) -> PaymentCommand:
    """`decide` also gets the payment that the first key holds."""
    return internal_command(
        keys, cause, lambda unit: decide(unit, payment_at(unit, keys[0])), caller
    )


def recording_command(
    key: str, cause: str, fact: Message, caller: str = "payments"
) -> PaymentCommand:
    """Records one fact, whatever the key's state."""
    return internal_command([key], cause, lambda unit: unit.record(key, fact), caller)


def unique_cause(name: str) -> str:
    """A cause that never repeats, for a command whose decision is idempotent by itself."""
    return f"{name}/{uuid4().hex[:12]}"


class LockedRead:
    """Reads keys inside a transaction, so that they cannot change before it commits."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._states: dict[str, State] = {}
        self.commands = [self._reader(key) for key in keys]
        """Give these to `PaymentLog.transact`, which locks and loads their keys."""

    async def run(self, batch: Batch[State]) -> dict[str, State]:
        self._states = {}
        await batch.execute_all(self.commands)
        return self._states

    def _reader(self, key: str) -> PaymentCommand:
        def read(unit: PaymentsUnitOfWork) -> None:
            self._states[key] = unit[key]

        return Command([key], read)


class PaymentLog:
    def __init__(self, store: EventStore[State]) -> None:
        self.store = store
        self.database = store.database
        self._outcomes = BatchLoader(self._find_outcomes)

    async def read(self, keys: Collection[str]) -> dict[str, Payment]:
        """The payments among these keys. It takes no lock."""
        if not keys:
            return {}
        states = await self.store.read_states(keys)
        return {key: state for key, state in states.items() if isinstance(state, Payment)}

    async def read_state(self, key: str) -> State:
        state, _version = await self.store.read_state(key)
        return state

    async def submit(self, commands: Sequence[PaymentCommand]) -> None:
        """Raises the first failure, once all have been tried."""
        for result in await self.store.submit_all(commands):
            if isinstance(result, Exception):
                raise result

    async def transact(
        self,
        commands: Sequence[PaymentCommand],
        work: Callable[[Batch[State]], Awaitable[T]],
        partitions: Collection[int] = (),
    ) -> T:
        """For facts that must share a commit with rows. `work` may be rerun, and commits once.

        It holds the locks of `commands` and of `partitions`.
        """
        return await self.store.writers[0].transact(commands, partitions, work)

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
