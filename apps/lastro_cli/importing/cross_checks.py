"""What is wrong across the rows of the two files."""

from lastro.accounts.numbers import DEFAULT_BRANCH
from lastro.accounts.v1.resources_pb2 import ACCOUNT_KIND_CHECKING
from lastro.money import format_reais
from lastro.spreadsheets.problems import MAX_PROBLEMS, Problems
from lastro_cli.importing.staging import IS_OF_NEW_ACCOUNT, Staging

_IGNORING = "to go on without this check, name that column in --ignore-column"


def find_repeated_accounts(staging: Staging, problems: Problems) -> None:
    number, kind = "ltrim(number, '0')", f"coalesce(kind, {ACCOUNT_KIND_CHECKING})"
    for key, what in (
        ("external_id", "external_id"),
        (f"coalesce(branch, '{DEFAULT_BRANCH}') || '/' || {number}", "branch and number"),
        (
            f"bare_id || '/' || tax_id || '/' || {kind} || coalesce({number}, '')",
            "holder and, but for leading zeros, the external_id",
        ),
    ):
        for first, last in _repeats(staging, "accounts", key):
            problems.add(staging.accounts_path, last, f"it repeats the {what} of line {first}")
        problems.require_none()


def find_repeated_postings(staging: Staging, problems: Problems) -> None:
    for key, what in (
        ("external_id || char(10) || id", "id and external_id"),
        (
            "external_id || char(10) || bare_id || '/' || amount_cents",
            "amount and, but for leading zeros, the id",
        ),
    ):
        for first, last in _repeats(staging, "history", key):
            problems.add(staging.history_path, last, f"it repeats the {what} of line {first}")
        problems.require_none()


def _repeats(staging: Staging, table: str, key: str) -> list[tuple[int, int]]:
    return staging.db.execute(
        f"""SELECT min(line), max(line) FROM {table} WHERE {key} IS NOT NULL
            GROUP BY {key} HAVING count(*) > 1 ORDER BY max(line) LIMIT {MAX_PROBLEMS}"""
    ).fetchall()


def find_future_dates(staging: Staging, problems: Problems, now_microseconds: int) -> None:
    query = "SELECT line FROM history WHERE microseconds > ?"
    for (line,) in staging.db.execute(query, [now_microseconds]):
        problems.add(staging.history_path, line, "date: it is in the future")


def find_doubled_opening_balances(staging: Staging, problems: Problems) -> None:
    for (line,) in staging.db.execute(
        f"""SELECT history.line FROM history JOIN accounts USING (external_id)
            WHERE lower(description) IN ('saldo inicial', 'opening balance')
                AND amount_cents = opening_cents AND {IS_OF_NEW_ACCOUNT}"""
    ):
        cause = "it repeats the account's opening_balance: keep only one of the two"
        problems.add(staging.history_path, line, cause)


def find_wrong_closing_balances(staging: Staging, problems: Problems) -> None:
    """A `Saldo` column is only checked: were it posted, importing the history would double it."""
    for line, stated_cents, summed_cents in staging.db.execute(
        """SELECT line, balance_cents, coalesce(opening_cents, 0) + (
               SELECT coalesce(sum(amount_cents), 0) FROM history
               WHERE history.external_id = accounts.external_id) AS summed_cents
           FROM accounts WHERE balance_cents IS NOT NULL AND balance_cents <> summed_cents"""
    ):
        problems.add(
            staging.accounts_path,
            line,
            f"balance: it is {format_reais(stated_cents)}, and the opening balance and history "
            f"come to {format_reais(summed_cents)}: if it is the balance to start from, name "
            f"the column opening_balance; {_IGNORING}",
        )


def find_wrong_running_balances(staging: Staging, problems: Problems) -> None:
    """Each row's balance, less the amounts up to that row, must be one and the same opening."""
    for line, implied_cents, opening_cents, is_new in staging.db.execute(
        f"""WITH implied AS (
                SELECT line, external_id,
                    balance_cents - sum(amount_cents) OVER oldest_first AS forwards,
                    balance_cents - sum(amount_cents) OVER newest_first AS backwards
                FROM history
                WHERE external_id IN
                    (SELECT external_id FROM history WHERE balance_cents IS NOT NULL)
                WINDOW oldest_first AS (PARTITION BY external_id ORDER BY microseconds, line),
                    newest_first AS (PARTITION BY external_id ORDER BY microseconds, line DESC)
            ), by_account AS (
                SELECT external_id, min(line) AS first_line,
                    iif(min(forwards) = max(forwards), min(forwards), NULL) AS forwards,
                    iif(min(backwards) = max(backwards), min(backwards), NULL) AS backwards
                FROM implied GROUP BY external_id
            )
            SELECT first_line,
                iif(backwards = coalesce(opening_cents, 0), backwards,
                    coalesce(forwards, backwards)),
                coalesce(opening_cents, 0), {IS_OF_NEW_ACCOUNT}
            FROM by_account LEFT JOIN accounts USING (external_id) ORDER BY first_line"""
    ):
        if implied_cents is None:
            cause = "this account's balances do not follow from its amounts, so a row or a sign "
            cause += "may be missing"
        elif is_new and implied_cents != opening_cents:
            cause = f"this account's balances start from {format_reais(implied_cents)}, and its "
            cause += f"opening_balance is {format_reais(opening_cents)}"
        else:
            continue
        problems.add(staging.history_path, line, f"balance: {cause}; {_IGNORING}")
