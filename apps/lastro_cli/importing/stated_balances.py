"""A statement's rows of balances, such as `Saldo anterior`, are checked and never posted."""

import sqlite3
from datetime import UTC, datetime, timedelta

from lastro.accounts.errors import AccountNotFound
from lastro.bank import Bank
from lastro.ids import EXTERNAL_PREFIX
from lastro.money import format_reais
from lastro.spreadsheets.problems import Problems
from lastro_cli.importing.projections import await_projections
from lastro_cli.importing.staging import IS_OF_NEW_ACCOUNT, Staging

_EPOCH = datetime.fromtimestamp(0, UTC)

# A row that names no account is about the postings that it opens or closes.
_FIND_ACCOUNTS = """
    UPDATE stated_balances SET external_id = coalesce(
        (SELECT external_id FROM respelled WHERE written = stated_balances.external_id),
        external_id,
        (SELECT external_id FROM history WHERE NOT is_opening AND line < stated_balances.line
         ORDER BY line DESC LIMIT 1),
        (SELECT external_id FROM history WHERE line > stated_balances.line ORDER BY line LIMIT 1),
        (SELECT external_id FROM history ORDER BY line DESC LIMIT 1))"""
# Each stated balance, with the sum of its account's postings: of those above it in the file, and of
# all. One is at an edge if it stands above them all, or below them all.
_WITH_SUMS = f"""
    WITH lines AS (
        SELECT line, external_id, amount_cents, microseconds,
            NULL AS cents, NULL AS is_opening, NULL AS is_daily
        FROM history WHERE external_id IN (SELECT external_id FROM stated_balances)
        UNION ALL
        SELECT line, external_id, 0, NULL, cents, is_opening, is_daily FROM stated_balances
    ), summed AS (
        SELECT line, external_id, cents, is_opening, is_daily,
            count(microseconds) OVER above IN (0, count(microseconds) OVER account) AS is_at_edge,
            sum(amount_cents) OVER above AS above_cents,
            sum(amount_cents) OVER account AS net_cents,
            min(microseconds) OVER account AS earliest
        FROM lines
        WINDOW account AS (PARTITION BY external_id), above AS (account ORDER BY line)
    )
    SELECT summed.line, external_id, cents, is_opening, above_cents, net_cents, earliest,
        is_at_edge AND NOT is_daily AS is_of_whole_history,
        coalesce(opening_cents, 0) AS opening_cents,
        {IS_OF_NEW_ACCOUNT} AS is_new
    FROM summed LEFT JOIN accounts USING (external_id)
    WHERE cents IS NOT NULL AND external_id IS NOT NULL ORDER BY external_id, summed.line"""


async def find_wrong_stated_balances(bank: Bank, staging: Staging, problems: Problems) -> None:
    """Each must follow from the opening balance, or from what the bank had before this history."""
    staging.db.execute(_FIND_ACCOUNTS)
    asked_id, bank_cents = None, None
    rows = staging.db.cursor()
    rows.row_factory = sqlite3.Row
    for row in rows.execute(_WITH_SUMS):
        external_id, start_cents = row["external_id"], row["opening_cents"]
        implied = _implied_starts(row)
        if not row["is_new"] and start_cents not in implied:
            if asked_id is None:
                await await_projections(bank)
            if asked_id != external_id:
                asked_id = external_id
                bank_cents = await _balance_before(bank, external_id, row["earliest"])
            start_cents = start_cents if bank_cents is None else bank_cents
        if start_cents not in implied:
            problems.add(
                staging.history_path,
                row["line"],
                f"this balance of {format_reais(row['cents'])} means that the account starts from "
                f"{format_reais(implied[0])}, and here it starts from {format_reais(start_cents)}: "
                "correct its opening_balance, or look for a missing row or sign",
            )


def _implied_starts(row: sqlite3.Row) -> list[int]:
    """What the account may have started from, if this stated balance is right."""
    cents, above_cents, net_cents = row["cents"], row["above_cents"], row["net_cents"]
    if row["is_of_whole_history"]:
        return [cents if row["is_opening"] else cents - net_cents]
    below_cents = net_cents - above_cents
    return [cents - above_cents, cents - below_cents]  # The oldest row may come first or last.


async def _balance_before(bank: Bank, external_id: str, microseconds: int | None) -> int | None:
    at_time = None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds - 1)
    try:
        balance = await bank.accounts.get_balance(
            account_id=EXTERNAL_PREFIX + external_id, at_time=at_time
        )
    except AccountNotFound:
        return None
    return balance.posted_cents
