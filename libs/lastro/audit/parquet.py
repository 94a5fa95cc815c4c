"""A folder of Parquet files that holds each fact exactly once, wherever its export was cut short.

A batch is written under names that no reader matches. Replacing the state file commits it, and only
then do its files get their real names. Opening the folder finishes or discards what a crash left.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from google.protobuf.json_format import MessageToDict

from lastro.audit.catalog import catalog_of
from lastro.audit.documents import Document, parse
from lastro.brasilia import BRASILIA
from lastro.errors import InvalidRequest
from lastro.facts.v1.facts_pb2 import Fact

STATE_FILE = "_export.json"
_DRAFT = ".draft"
_TIME = pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {
        "fact_id": pa.string(),
        "service": pa.string(),
        "type": pa.string(),
        "partition": pa.int64(),
        "position": pa.int64(),
        "version": pa.int64(),
        "amount_cents": pa.int64(),
        "record_time": _TIME,
        "effective_time": _TIME,
        "key": pa.string(),
        "counterparty": pa.string(),
        "subject": pa.string(),
        "cause": pa.string(),
        "caller": pa.string(),
        "person": pa.string(),
        "traceparent": pa.string(),
        "body_json": pa.string(),
        "body": pa.binary(),
        "request_digest": pa.binary(),
        "hash": pa.binary(),
    }
)


class State(Document, frozen=True):
    cursor: str = ""
    batch_count: int = 0
    fact_count: int = 0


class ParquetFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._days: dict[date, list[tuple[object, ...]]] = defaultdict(list)
        self.state = State()
        if (path / STATE_FILE).exists():
            self.state = parse((path / STATE_FILE).read_bytes(), State)
        elif next(path.rglob("*.parquet"), None):
            raise InvalidRequest(f"{path} has Parquet files but no {STATE_FILE}: use a new folder")
        self._publish(path.glob(f"day=*/.*{_DRAFT}"))

    @property
    def waiting_count(self) -> int:
        return sum(map(len, self._days.values()))

    def add(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self._days[_day(fact.record_time.seconds)].append(_row(fact))

    def commit(self, cursor: str) -> None:
        """Keep what was added, and the cursor that follows it."""
        if not self._days:
            return
        state = State(
            cursor, self.state.batch_count + 1, self.state.fact_count + self.waiting_count
        )
        drafts = []
        for day, rows in self._days.items():
            draft = self._path / f"day={day}" / f".{state.batch_count:08}{_DRAFT}"
            drafts.append(draft)
            draft.parent.mkdir(exist_ok=True)
            table = pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)
            pq.write_table(table, draft, compression="zstd")
            _sync(draft, draft.parent)
        new_state = self._path / f".{STATE_FILE}"
        new_state.write_bytes(state.to_json())
        _sync(new_state, self._path)
        new_state.replace(self._path / STATE_FILE)
        _sync(self._path)
        self.state = state
        self._days.clear()
        self._publish(drafts)

    def _publish(self, drafts: Iterable[Path]) -> None:
        """Gives committed batches their real names, and deletes any other."""
        for draft in list(drafts):
            batch = draft.stem.removeprefix(".")
            if int(batch) <= self.state.batch_count:
                draft.rename(draft.with_name(f"facts-{batch}.parquet"))
            else:
                draft.unlink()


@contextmanager
def open_folder(path: Path) -> Iterator[ParquetFolder]:
    path.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path / ".lock", blocking=False):
            yield ParquetFolder(path)
    except Timeout:
        raise InvalidRequest(f"another export is writing to {path}") from None


def _row(fact: Fact) -> tuple[object, ...]:
    """In the order of `SCHEMA`."""
    service, type_name = fact.id.partition("/")[0], fact.body.type_url.rpartition(".")[2]
    return (
        fact.id,
        service,
        type_name,
        fact.partition,
        fact.position,
        fact.version,
        fact.amount_cents,
        fact.record_time.ToMicroseconds(),
        fact.effective_time.ToMicroseconds(),
        fact.key,
        fact.counterparty,
        fact.subject,
        fact.cause,
        fact.caller,
        fact.person,
        fact.traceparent,
        _body_json(service, type_name, fact.body.value),
        fact.body.value,
        fact.request_digest,
        fact.hash,
    )


@lru_cache(maxsize=1024)
def _body_json(service: str, type_name: str, body: bytes) -> str | None:
    if (message := catalog_of(service).decode(type_name, body)) is None:
        return None
    return json.dumps(MessageToDict(message, preserving_proto_field_name=True), ensure_ascii=False)


@lru_cache(maxsize=1024)
def _day(seconds: int) -> date:
    return datetime.fromtimestamp(seconds, BRASILIA).date()


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
