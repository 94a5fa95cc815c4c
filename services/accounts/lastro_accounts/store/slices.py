"""The projector's fast form, for rebuilds: a long run of one shard's facts at a time.

Postings go from one database to the other without being parsed, and PostgreSQL sums them. Only
holds and profiles, whose bodies must be read, pass through the projector itself.
"""

from lastro.accounts.catalog import ACCOUNTS
from lastro.brasilia import BRASILIA
from lastro_accounts.domain.account import HOLD_SUBJECT
from lastro_accounts.domain.profile import PROFILE_FACTS
from lastro_accounts.store import projector
from lastro_runtime.db.admin import pipe
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import INTERNAL, Record

_ENTRIES = f"""
    SELECT effective_time, version, amount_cents, record_time, key,
        CASE WHEN digest = '' THEN substr(cause, {len(INTERNAL) + 1})
            ELSE '{ACCOUNTS.service}/' || partition || '/' || position END,
        counterparty, type, body
    FROM {{facts}} AND amount_cents <> 0"""

# A row with a key is the sum of a period, and one without is the sum of a book's day.
_SUMS = f"""
    SELECT key, coalesce(period, day), book, max(version),
        -sum(least(amount_cents, 0))::bigint, sum(greatest(amount_cents, 0))::bigint
    FROM (SELECT key, version, amount_cents, effective_time::date AS day,
                 strpos(key, '-') > 0 AS is_book FROM {{facts}} OFFSET 0) dated,
        LATERAL (SELECT
            CASE WHEN is_book THEN left(key, -2) ELSE '{projector.CUSTOMERS}' END AS book,
            CASE WHEN is_book THEN day ELSE date_trunc('month', day::timestamp)::date END AS period
        ) named
    GROUP BY GROUPING SETS ((key, period), (book, day))"""


async def apply(source: Connection, db: Connection, shard: int, after: int, last: int) -> None:
    facts = f"facts_{shard} WHERE position > {after} AND position <= {last}"
    await pipe(source, _ENTRIES.format(facts=facts), db, "entries")
    await _save_sums(source, db, shard, facts)
    rows = await source.fetch(
        f"SELECT * FROM {facts} AND (starts_with(subject, $1) OR type = any($2)) ORDER BY position",
        HOLD_SUBJECT,
        PROFILE_FACTS,
    )
    await projector.apply_bodies(db, [Record(*row) for row in rows])


async def _save_sums(source: Connection, db: Connection, shard: int, facts: str) -> None:
    await db.execute(
        """CREATE TEMP TABLE IF NOT EXISTS sums (
               key text, day date, book text, version bigint, debits bigint, credits bigint
           ) ON COMMIT DELETE ROWS"""
    )
    await source.execute(f"SET LOCAL timezone = '{BRASILIA.key}'; SET LOCAL work_mem = '64MB'")
    await pipe(source, _SUMS.format(facts=facts), db, "sums")
    await db.execute(
        f"""INSERT INTO periods AS old
            SELECT credits - debits, 0, version, day, key FROM sums WHERE key IS NOT NULL
            {projector.ADD_TO_PERIODS};
            INSERT INTO days AS old
            SELECT debits, credits, day, {shard:d}, book FROM sums
            WHERE key IS NULL AND debits + credits > 0 {projector.ADD_TO_DAYS}"""
    )
