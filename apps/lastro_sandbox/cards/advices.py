"""The network's record of its advices.

An advice tells the issuer of something that has already happened, such as a capture. Each is on
disk before it is sent, and is sent until the issuer acknowledges it.
"""

import os
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from lastro.brasilia import accounting_date
from lastro_rails.iso8583 import Kind, Request
from lastro_sandbox.control import StatementLine
from lastro_sandbox.store import Store

SCHEMA = """
CREATE TABLE IF NOT EXISTS advices (
    name TEXT PRIMARY KEY, reference TEXT NOT NULL, due_time REAL NOT NULL,
    amount_cents INTEGER NOT NULL, sealed BLOB);
CREATE INDEX IF NOT EXISTS undelivered ON advices (due_time) WHERE sealed IS NOT NULL;
-- Renames the refunds that were stored before their names had a suffix.
UPDATE advices SET name = name || '+' WHERE amount_cents > 0 AND name = reference;
"""
# The sign of each kind's amount in the network's statement.
_SIGNS = {Kind.CAPTURE: -1, Kind.REFUND: 1, Kind.REVERSAL: 0, Kind.AUTHORIZATION_ADVICE: 0}
_NAME_SUFFIXES = {Kind.CAPTURE: "", Kind.REFUND: "+", Kind.AUTHORIZATION_ADVICE: "?"}
_NONCE_BYTES = 12


def is_advice(request: Request) -> bool:
    return request.kind in _SIGNS


def name_of(advice: Request) -> str:
    """Unique, though advices of different kinds, and reversals, may share a trace number."""
    if advice.kind is Kind.REVERSAL:
        return f"{advice.reference}!{advice.remaining_cents or ''}"
    return advice.reference + _NAME_SUFFIXES[advice.kind]


class Advices:
    """A waiting advice holds a card's number, so it is kept encrypted."""

    def __init__(self, store: Store, key_file: Path) -> None:
        if not (key_file.exists() and key_file.stat().st_size):
            key_file.touch(mode=0o600)
            key_file.write_bytes(AESGCM.generate_key(256))
        self._cipher = AESGCM(key_file.read_bytes())
        self._store = store

    async def add(self, advice: Request, due_time: datetime) -> None:
        nonce, amount_cents = os.urandom(_NONCE_BYTES), _SIGNS[advice.kind] * advice.amount_cents
        sealed = nonce + self._cipher.encrypt(nonce, msgspec.msgpack.encode(advice), None)
        row = name_of(advice), advice.reference, due_time.timestamp(), amount_cents, sealed
        await self._fetch(
            """INSERT OR IGNORE INTO advices (name, reference, due_time, amount_cents, sealed)
               VALUES (?, ?, ?, ?, ?)""",
            *row,
        )

    async def acknowledge(self, advice: Request) -> None:
        await self._fetch("UPDATE advices SET sealed = NULL WHERE name = ?", name_of(advice))

    async def has(self, advice: Request) -> bool:
        return bool(await self._fetch("SELECT 1 FROM advices WHERE name = ?", name_of(advice)))

    async def undelivered(self, now: datetime, limit: int = -1) -> list[Request]:
        rows = await self._fetch(
            """SELECT sealed FROM advices WHERE sealed IS NOT NULL AND due_time <= ?
               ORDER BY due_time LIMIT ?""",
            now.timestamp(),
            limit,
        )
        return [self._decrypt(row["sealed"]) for row in rows]

    async def statement(self, now: datetime) -> list[StatementLine]:
        """What has cleared, whether or not the bank has heard of it."""

        def read(db: sqlite3.Connection) -> list[StatementLine]:
            rows = db.execute(
                """SELECT reference, due_time, amount_cents FROM advices
                   WHERE amount_cents <> 0 AND due_time <= ? ORDER BY due_time, rowid""",
                [now.timestamp()],
            )
            return [
                StatementLine(reference, accounting_date(datetime.fromtimestamp(time, UTC)), cents)
                for reference, time, cents in rows
            ]

        return await self._store.scan(read)

    def _decrypt(self, sealed: bytes) -> Request:
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        return msgspec.msgpack.decode(self._cipher.decrypt(nonce, ciphertext, None), type=Request)

    async def _fetch(self, query: str, *arguments: object) -> list[sqlite3.Row]:
        return await self._store.run(lambda db: db.execute(query, arguments).fetchall())
