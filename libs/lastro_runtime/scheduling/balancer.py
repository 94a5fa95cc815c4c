"""Shares one database's partitions evenly among the replicas that use it, with advisory locks.

Each replica keeps one session. In it, it holds a shared lock that says that it is a member, and an
exclusive lock for each of its partitions. PostgreSQL frees them all when the session ends. Nothing
is written, so this goes on while a log is fenced.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import asyncpg

from lastro.ids import PARTITIONS
from lastro_runtime.addresses import join_address, split_address
from lastro_runtime.db.pool import Connection, Database
from lastro_runtime.scheduling.cancellation import uninterrupted
from lastro_runtime.scheduling.ownership import Assignment, Ownership
from lastro_runtime.settings import Schema

POLL_SECONDS = 1.0

_UNSETTLED_POLL_SECONDS = 0.2
_LOCK_CLASS = 0x4C415354  # "LAST", so that no other advisory lock is taken for one of these.
_MEMBERSHIP_LOCK = PARTITIONS
_EVERY_INTERFACE = ("0.0.0.0", "::")
_QUERY_TIMEOUT_SECONDS = 4
_FOR_EVER_SECONDS = 10 * 365 * 86_400


def open_session(url: str, schema: Schema, address: str) -> Database:
    """A balancer's one connection. The other replicas read `address` from the session's name."""
    # A replica that dies loses its locks at once. With the timeout, so does one that is silent.
    return Database(url, schema, size=1, application_name=address, idle_session_timeout="6s")


def fair_share(partition_count: int, member_count: int, seniority: int) -> int:
    """The oldest members, from 0, take the remainder, so a newcomer raises nobody's share."""
    share, remainder = divmod(partition_count, member_count)
    return share + 1 if seniority < remainder else share


class _Member(NamedTuple):
    start_time: datetime
    address: str


class Balancer:
    def __init__(
        self, database: Database, ownership: Ownership, available: Callable[[], Collection[int]]
    ) -> None:
        """`database` is for this alone, and `available` gives the partitions that it stores."""
        self._database = database
        self._ownership = ownership
        self._available = available
        self._members: dict[int, _Member] = {}
        """By the process id of each one's session."""

    @property
    def has_other_members(self) -> bool:
        return len(self._members) > 1

    async def run(self) -> None:
        """Until it is cancelled or its connection fails. Either way it gives its partitions up."""
        async with self._database.connection(_FOR_EVER_SECONDS) as db:
            try:
                self._members = {}
                await db.execute(
                    "SELECT pg_advisory_lock_shared($1, $2)",
                    *(_LOCK_CLASS, _MEMBERSHIP_LOCK),
                    timeout=_QUERY_TIMEOUT_SECONDS,
                )
                session = await db.fetchval(
                    "SELECT pg_backend_pid()", timeout=_QUERY_TIMEOUT_SECONDS
                )
                while True:
                    is_settled = await self._rebalance(db, session)
                    await asyncio.sleep(POLL_SECONDS if is_settled else _UNSETTLED_POLL_SECONDS)
            finally:
                try:
                    await uninterrupted(self._ownership.give_up(self))
                finally:
                    with suppress(asyncpg.InterfaceError):  # The pool has taken back a lost one.
                        db.terminate()

    async def _rebalance(self, db: Connection, session: int) -> bool:
        """Returns whether this replica has its share, and every other partition an owner."""
        holders = await self._read_holders(db)
        self._ownership.address = self._members[session].address
        by_age = sorted(self._members, key=lambda pid: (self._members[pid].start_time, pid))
        available = set(self._available())
        share = fair_share(len(available), len(by_age), by_age.index(session))

        held = {partition for partition, pid in holders.items() if pid == session}
        # The lowest are kept, so that the leader's partition moves as seldom as it can.
        kept = sorted(held & available)[:share]
        kept += await _take(db, sorted(available - holders.keys()), share - len(kept))
        others = {
            partition: self._members[pid].address
            for partition, pid in holders.items()
            if pid != session and pid in self._members
        }
        await self._ownership.assign(self, Assignment(frozenset(kept), others))
        if surplus := held.difference(kept):
            await db.execute(
                "SELECT pg_advisory_unlock($1, partition) FROM unnest($2::int[]) partition",
                *(_LOCK_CLASS, surplus),
                timeout=_QUERY_TIMEOUT_SECONDS,
            )
        return len(kept) == share and available <= {*kept, *others}

    async def _read_holders(self, db: Connection) -> Mapping[int, int]:
        """The session that holds each partition. It also brings the members up to date."""
        locks = await db.fetch(
            """SELECT objid::int AS number, pid FROM pg_locks
               WHERE locktype = 'advisory' AND classid = $1 AND objsubid = 2 AND granted
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())""",
            _LOCK_CLASS,
            timeout=_QUERY_TIMEOUT_SECONDS,
        )
        sessions = {lock["pid"] for lock in locks if lock["number"] == _MEMBERSHIP_LOCK}
        if sessions != self._members.keys():
            self._members = await _read_members(db, sessions)
        return {lock["number"]: lock["pid"] for lock in locks if lock["number"] != _MEMBERSHIP_LOCK}


async def _take(db: Connection, free: list[int], count: int) -> list[int]:
    """Up to `count` of them. Another replica may be taking some at the same moment."""
    taken: list[int] = []
    for partition in free:
        if len(taken) < count and await db.fetchval(
            "SELECT pg_try_advisory_lock($1, $2)",
            *(_LOCK_CLASS, partition),
            timeout=_QUERY_TIMEOUT_SECONDS,
        ):
            taken.append(partition)
    return taken


async def _read_members(db: Connection, sessions: Collection[int]) -> dict[int, _Member]:
    # PostgreSQL hides the start and the client of a session that logged in under another role.
    rows = await db.fetch(
        """SELECT pid, application_name, coalesce(backend_start, 'epoch') AS start_time,
               coalesce(host(client_addr), '127.0.0.1') AS client_host
           FROM pg_stat_activity WHERE pid = any($1)""",
        sessions,
        timeout=_QUERY_TIMEOUT_SECONDS,
    )
    return {
        row["pid"]: _Member(row["start_time"], _locate(row["application_name"], row["client_host"]))
        for row in rows
    }


def _locate(address: str, client_host: str) -> str:
    """A replica that listens on every interface is looked for where PostgreSQL sees it."""
    host, port = split_address(address)
    # Joined again, since Kubernetes writes a pod's IPv6 address without its brackets.
    return join_address(client_host if host in _EVERY_INTERFACE else host, port)
