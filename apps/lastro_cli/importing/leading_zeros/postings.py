"""Finding the bank's spelling of a posting's id."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from lastro.bank import Bank
from lastro.brasilia import accounting_date, end_of, start_of
from lastro.errors import RequestIdReused
from lastro.ids import EXTERNAL_PREFIX
from lastro_cli.importing import causes
from lastro_cli.importing.leading_zeros.spellings import spellings
from lastro_cli.importing.projections import await_projections
from lastro_cli.importing.sending import send_all
from lastro_cli.importing.staging import OPENING_DESCRIPTION, POSTING_PREFIX, Item, Staging
from lastro_cli.meter import Meter

MAX_UNSCREENED_ROWS = 1000
"""A row is looked for under up to 22 spellings. With more rows than this, one call for each account
first rules out the accounts that have no posting in the period."""

_CONCURRENT_CALLS = 50


async def respell_postings(bank: Bank, staging: Staging) -> None:
    """Gives rows the id under which the bank has them. One with other content gets a refusal."""
    staging.db.execute(
        """CREATE TABLE candidates AS
           SELECT line, external_id FROM unmatched_postings CROSS JOIN history USING (line)
           WHERE bare_id IS NOT NULL AND refusal <> ?""",
        [causes.NO_SUCH_ACCOUNT],
    )
    ((candidate_count,),) = staging.db.execute("SELECT count(*) FROM candidates")
    staging.db.execute("CREATE TABLE quiet_accounts (external_id PRIMARY KEY)")
    if candidate_count > MAX_UNSCREENED_ROWS:
        await _find_quiet_accounts(bank, staging)
    posts = partial(bank.accounts.batch_import_postings, validate_only=True)
    with Meter("Checking ids with other leading zeros") as meter:
        async for results in send_all(posts, _other_spellings(staging)):
            for item, result in results:
                posting_id = item.request.request_id.removeprefix(POSTING_PREFIX)
                if result is True:
                    query = "UPDATE history SET id = ? WHERE line = ?"
                    staging.db.execute(query, [posting_id, item.line])
                    staging.record_postings([item.line], [])
                elif isinstance(result, RequestIdReused):
                    query = "UPDATE unmatched_postings SET refusal = ? WHERE line = ?"
                    staging.db.execute(
                        query, [f"{causes.OTHER_CONTENT}, as {posting_id}", item.line]
                    )
            meter.advance(len(results))


async def _find_quiet_accounts(bank: Bank, staging: Staging) -> None:
    """Those with no posting on any day that the history spans, and so with none of its rows."""
    (bounds,) = staging.db.execute("SELECT min(microseconds), max(microseconds) FROM history")
    first_day, last_day = (
        accounting_date(datetime.fromtimestamp(microseconds / 1_000_000, UTC))
        for microseconds in bounds
    )

    async def note_if_quiet(external_id: str) -> None:
        page = await bank.accounts.list_entries(
            account_id=EXTERNAL_PREFIX + external_id,
            start_time=start_of(first_day),
            end_time=end_of(last_day),
            page_size=2,
        )
        if [entry.description for entry in page.entries] in ([], [OPENING_DESCRIPTION]):
            query = "INSERT INTO quiet_accounts (external_id) VALUES (?)"
            staging.db.execute(query, [external_id])

    await await_projections(bank)
    accounts = staging.db.execute("SELECT DISTINCT external_id FROM candidates")
    with Meter("Checking statements") as meter:
        while batch := accounts.fetchmany(_CONCURRENT_CALLS):
            await asyncio.gather(*(note_if_quiet(external_id) for (external_id,) in batch))
            meter.advance(len(batch))


def _other_spellings(staging: Staging) -> Iterator[Item]:
    """Each candidate, under every spelling that the file does not use."""
    # Sorting reads them all first, so the caller may change ids meanwhile.
    rows = staging.db.execute(
        """SELECT line, id, external_id, microseconds, amount_cents, description,
               (SELECT group_concat(id) FROM history AS other
                WHERE other.external_id = history.external_id AND other.bare_id = history.bare_id)
           FROM candidates CROSS JOIN history USING (line, external_id)
           WHERE external_id NOT IN (SELECT external_id FROM quiet_accounts)
           ORDER BY external_id, line"""
    )
    for line, posting_id, external_id, microseconds, cents, description, in_file in rows:
        for other in spellings(posting_id):
            if other not in in_file.split(","):
                yield staging.posting(line, other, external_id, microseconds, cents, description)
