"""Card numbers at rest: encrypted, and found by a keyed hash."""

from collections.abc import Collection

from cryptography.exceptions import InvalidTag

from lastro.errors import Unavailable
from lastro_cards.adapters import numbers
from lastro_cards.adapters.keyring import read_keys
from lastro_cards.settings import CardsSettings
from lastro_runtime.db.batch_loader import BatchLoader
from lastro_runtime.db.pool import Connection, Database, columns

ROTATION_SIZE = 1000
_MAX_DRAWS = 100


class Vault:
    def __init__(self, database: Database, settings: CardsSettings) -> None:
        keys = read_keys(settings.vault_keys.get_secret_value())
        self.key = keys[0]
        self._keys = {key.id: key for key in keys}
        self._database = database
        self._bin = settings.card_bin
        self._code_key = settings.security_code_key.get_secret_value().encode()
        self._capacity = settings.cached_keys
        self._tokens: dict[bytes, str] = {}
        """By fingerprint. A number's token never changes, so this is never stale."""
        self._searches = BatchLoader(self._search)

    def security_code(self, token: str) -> str:
        return numbers.security_code(self._code_key, token)

    async def assign_number(self, token: str) -> str:
        """Gives a token a number that no other has, unless it has one. Returns its last four."""
        async with self._database.transaction() as db:
            # Each turn reads back the last one's insert, which does nothing if it lost a race.
            for _ in range(_MAX_DRAWS):
                if number := await self._read(db, token):
                    return number[-4:]
                number = numbers.draw_number(self._bin)
                if not await self._find(db, [number]):
                    await db.execute(
                        """INSERT INTO vault (card_token, key_id, fingerprint, sealed)
                           VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING""",
                        *self._row(token, number),
                    )
        raise Unavailable("the numbers under LASTRO_CARD_BIN are nearly all taken")

    async def reveal(self, token: str) -> str:
        async with self._database.connection() as db:
            return await self._read(db, token)

    async def tokenize(self, number: str) -> str | None:
        """None if no card has the number."""
        if token := self._tokens.get(self.key.fingerprint(number)):
            return token
        return await self._searches.get(number)

    async def rotate(self) -> tuple[int, int]:
        """Returns how many numbers moved to the current key, and how many have yet to."""
        others = [key_id for key_id in self._keys if key_id != self.key.id]
        async with self._database.transaction() as db:
            await self._require_every_key(db)
            rows = await db.fetch(
                """SELECT card_token, key_id, sealed FROM vault WHERE key_id = any($1)
                   LIMIT $2 FOR UPDATE""",
                others,
                ROTATION_SIZE,
            )
            if rows:
                await db.execute(
                    """UPDATE vault
                       SET key_id = new.key_id, fingerprint = new.fingerprint, sealed = new.sealed
                       FROM unnest($1::text[], $2::text[], $3::bytea[], $4::bytea[])
                           new(card_token, key_id, fingerprint, sealed)
                       WHERE vault.card_token = new.card_token""",
                    *columns(self._row(row["card_token"], self._decrypt(**row)) for row in rows),
                )
            remaining = await db.fetchval(
                "SELECT count(*) FROM vault WHERE key_id = any($1)", others
            )
        return len(rows), remaining

    async def _search(self, wanted: Collection[str]) -> dict[str, str]:
        async with self._database.connection() as db:
            found = await self._find(db, wanted)
        if len(self._tokens) > self._capacity:
            self._tokens.clear()
        self._tokens |= {self.key.fingerprint(number): token for number, token in found.items()}
        return found

    async def _find(self, db: Connection, wanted: Collection[str]) -> dict[str, str]:
        """The tokens of these numbers, under whichever key each is stored."""
        by_fingerprint = {
            key.fingerprint(number): number for number in wanted for key in self._keys.values()
        }
        rows = await db.fetch(
            "SELECT fingerprint, card_token FROM vault WHERE fingerprint = any($1)",
            list(by_fingerprint),
        )
        if len(rows) < len(wanted):
            await self._require_every_key(db)
        return {by_fingerprint[row["fingerprint"]]: row["card_token"] for row in rows}

    async def _require_every_key(self, db: Connection) -> None:
        """Decrypts one row of each key in use, skipping through the index from key to key.

        With a key missing or mistyped, good cards would pass for unknown ones.
        """
        for row in await db.fetch(
            """WITH RECURSIVE sample AS (
                   (SELECT card_token, key_id, sealed FROM vault ORDER BY key_id LIMIT 1)
                   UNION ALL
                   SELECT next.card_token, next.key_id, next.sealed FROM sample, LATERAL (
                       SELECT card_token, key_id, sealed FROM vault
                       WHERE key_id > sample.key_id ORDER BY key_id LIMIT 1) next)
               SELECT card_token, key_id, sealed FROM sample"""
        ):
            self._decrypt(**row)

    async def _read(self, db: Connection, token: str) -> str:
        query = "SELECT card_token, key_id, sealed FROM vault WHERE card_token = $1"
        return self._decrypt(**row) if (row := await db.fetchrow(query, token)) else ""

    def _decrypt(self, card_token: str, key_id: str, sealed: bytes) -> str:
        try:
            return self._keys[key_id].open(card_token, sealed)
        except (KeyError, InvalidTag):
            raise Unavailable(f"LASTRO_VAULT_KEYS lacks the right key for {key_id!r}") from None

    def _row(self, token: str, number: str) -> tuple[str, str, bytes, bytes]:
        return token, self.key.id, self.key.fingerprint(number), self.key.seal(token, number)
