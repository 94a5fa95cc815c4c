"""The only code that appends to a log."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, NoReturn, TypeVar

import structlog

from lastro.errors import OutcomeUnknown, Overloaded, Transient, Unavailable
from lastro.ids import partition_of
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database
from lastro_runtime.domain import Command, Model, Outcome, State, Written
from lastro_runtime.eventstore import log
from lastro_runtime.eventstore.batch import Batch, Index
from lastro_runtime.eventstore.cache import AggregateCache
from lastro_runtime.eventstore.fencing.fence import Fence
from lastro_runtime.eventstore.fencing.state import Stage, read_state
from lastro_runtime.eventstore.pending import PendingFacts
from lastro_runtime.eventstore.reader import Reader
from lastro_runtime.eventstore.records import Chunk
from lastro_runtime.scheduling.congestion import congestion
from lastro_runtime.scheduling.rates import RecentRate
from lastro_runtime.telemetry import metrics, tracing

MAX_BATCH_COMMANDS = 2_000
MAX_WAITING_COMMANDS = 20_000
_BUSY_COMMANDS_PER_SECOND = 30
_LARGE_BATCH = 500
_MAX_PAUSE_SECONDS = 0.5
_ENOUGH_COMMANDS = 100
_GATHERING_STEP_SECONDS = 0.003
_MAX_GATHERING_STEPS = 8
_MIN_ARRIVALS_PER_STEP = 2

T = TypeVar("T")
logger = structlog.get_logger()


class _NewServer(Exception):
    """This connection is to a server whose log the witnesses have not been asked about."""


@dataclass(slots=True)
class _Job(Generic[State]):
    commands: Sequence[Command[State]]
    partitions: Collection[int]
    work: Callable[[Batch[State]], Awaitable[Any]]
    answer: asyncio.Future[Any]


class Writer(Generic[State]):
    """Commits together all that arrived during the previous commit. At rest, nothing waits.

    It has a task of its own, so a caller who gives up cannot cancel a commit.
    """

    def __init__(
        self,
        database: Database,
        model: Model[State],
        clock: Clock,
        *,
        cached_keys: int,
        publish: Callable[[Sequence[Chunk]], None],
        index: Index[State] | None = None,
        fence: Fence | None = None,
        waits_for_calls: bool = True,
    ) -> None:
        """Where commands do not arrive by gRPC, `waits_for_calls` would only delay them."""
        self.database = database
        self.fence = fence
        self.states = AggregateCache(model, cached_keys)
        self.reader = Reader(database, self.states, fence)
        self.observers: list[Callable[[Sequence[Written[State]]], None]] = [
            tracing.tracer.committed
        ]
        """Told of each commit, apart from it: one that fails cannot change an answer."""
        self._waits_for_calls = waits_for_calls
        self._model = model
        self._clock = clock
        self._publish = publish
        self._index = index
        self._waiting: deque[_Job[State]] = deque()
        self._waiting_commands = 0
        self._refused_since_pause = False
        self._arrival = asyncio.Event()
        self._commands = RecentRate()

    async def submit(self, commands: Sequence[Command[State]]) -> list[Outcome | Exception]:
        async def work(batch: Batch[State]) -> list[Outcome | Exception]:
            return await batch.execute_all(commands)

        if self.is_full:
            self.note_overload()
            raise Overloaded
        return await self.transact(commands, (), work)

    @property
    def is_full(self) -> bool:
        return self._waiting_commands >= MAX_WAITING_COMMANDS

    async def read_restore_time(self) -> datetime:
        """When the log was last found restored. From then on, `fence.state` has it too."""
        if self.fence:
            await self.fence.refresh()
            await self.fence.check_new_server()
            return self.fence.state.restore_time
        async with self.database.connection() as db:
            return (await read_state(db)).restore_time

    def note_overload(self) -> None:
        """A caller was refused for overload, so gRPC probably holds more calls unread."""
        self._refused_since_pause = True

    async def transact(
        self,
        commands: Sequence[Command[State]],
        partitions: Collection[int],
        work: Callable[[Batch[State]], Awaitable[T]],
    ) -> T:
        """Run `work` inside a batch that holds the locks of `commands` and of `partitions`."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(commands, partitions, work, answer))
        self._waiting_commands += len(commands)
        self._arrival.set()
        return await answer

    async def run(self) -> NoReturn:
        while True:
            await self._arrival.wait()
            if jobs := self._take_jobs():
                try:
                    await self._answer(jobs)
                except BaseException:
                    # This task will be restarted, but without these jobs. A consumer has no
                    # deadline, so it would wait for its answer for ever.
                    _fail(jobs, OutcomeUnknown())
                    raise
                await self._wait_out_congestion(jobs)
                await self._gather()

    async def _wait_out_congestion(self, committed: Sequence[_Job[State]]) -> None:
        """Pauses so that the next batch is larger, and fewer commits compete for the CPU.

        Not under light load, when few commands would arrive, nor once batches are large anyway.
        """
        self._commands.add(count := sum(len(job.commands) for job in committed))
        room = 1 - max(count, self._waiting_commands) / _LARGE_BATCH
        pause_seconds = _MAX_PAUSE_SECONDS * congestion.level * room
        if pause_seconds > 0 and self._commands.per_second > _BUSY_COMMANDS_PER_SECOND:
            await asyncio.sleep(pause_seconds)

    async def _gather(self) -> None:
        """Under load, pause so that gRPC can read the calls that it has queued.

        It reads one call in each turn of the event loop, and a commit takes few turns. Without the
        pause, batches would stay small, and an overload would queue up instead of being refused.
        """
        seen = 1
        for _ in range(_MAX_GATHERING_STEPS):
            arriving = len(self._waiting) - seen >= _MIN_ARRIVALS_PER_STEP
            wants_more = self._waits_for_calls and self._waiting_commands < _ENOUGH_COMMANDS
            if not ((arriving and wants_more) or self._refused_since_pause):
                return
            seen, self._refused_since_pause = len(self._waiting), False
            await asyncio.sleep(_GATHERING_STEP_SECONDS)

    def _take_jobs(self) -> list[_Job[State]]:
        jobs, size = [], 0
        while self._waiting and size < MAX_BATCH_COMMANDS:
            job = self._waiting.popleft()
            self._waiting_commands -= len(job.commands)
            if not job.answer.cancelled():
                jobs.append(job)
                size += len(job.commands)
        if not self._waiting:
            self._arrival.clear()
        return jobs

    async def _answer(self, jobs: Sequence[_Job[State]]) -> None:
        try:
            try:
                results = await self._commit(jobs, load_ahead=True)
            except Transient:
                raise
            except Exception:
                logger.exception("a batch failed; finding the command at fault")
                results = await self._commit(jobs, load_ahead=False)
        except Exception as error:
            if not isinstance(error, Transient):
                # Savepoints isolated each command, so some job's own `work` failed. Run each alone.
                if len(jobs) > 1:
                    for job in jobs:
                        await self._answer([job])
                    return
                logger.exception("a batch could not be stored")
                error = Unavailable("the log could not be written; nothing was done")
            _fail(jobs, error)
        else:
            for job, result in zip(jobs, results, strict=True):
                if not job.answer.done():
                    job.answer.set_result(result)

    async def _commit(self, jobs: Sequence[_Job[State]], *, load_ahead: bool) -> list[Any]:
        while True:
            if self.fence:
                await self.fence.check_new_server()
            with suppress(_NewServer):
                return await self._commit_once(jobs, load_ahead=load_ahead)

    async def _commit_once(self, jobs: Sequence[_Job[State]], *, load_ahead: bool) -> list[Any]:
        commands = [command for job in jobs for command in job.commands]
        partitions = {partition_of(key) for key in {k for c in commands for k in c.keys}}
        partitions.update(*(job.partitions for job in jobs))
        async with self.database.transaction(begin=log.BEGIN_PROBES) as db:
            if self.fence and not self.fence.is_checked:
                raise _NewServer
            heads, stage, restore_time = await log.lock_heads(db, partitions)
            new_request_error = None
            if self.fence:
                await self.fence.check_stage(db, Stage(stage))
                new_request_error = self.fence.error_for_new_requests(Stage(stage))
            pending = PendingFacts(self._model, heads, self._clock.now(), restore_time)
            batch = Batch(db, self._model, self.states, self._index, pending, new_request_error)
            if load_ahead:
                await batch.load_ahead(commands)
            results = [await job.work(batch) for job in jobs]
            await batch.store()
        # After a commit whose fate is unknown this is not reached, and the next one catches up.
        try:
            self._announce(pending)
        except Exception as error:
            # A second attempt could fail, and would then say that nothing was done.
            logger.exception("a batch was stored, but could not be announced")
            raise OutcomeUnknown from error
        return results

    def _announce(self, pending: PendingFacts[State]) -> None:
        chunks = pending.chunks()
        ends = {chunk.partition: chunk.end for chunk in chunks}
        self.states.advance(ends, pending.states)
        if self.fence:
            self.fence.seen |= ends
        for chunk in chunks:
            metrics.count_commands(chunk.partition, chunk.records)
        self._publish(chunks)
        for observe in self.observers:
            asyncio.get_running_loop().call_soon(observe, pending.written)


def _fail(jobs: Sequence[_Job[State]], error: Exception) -> None:
    for job in jobs:
        if not job.answer.done():
            job.answer.set_exception(error)
