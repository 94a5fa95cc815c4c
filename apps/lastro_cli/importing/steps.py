"""An import reads both files, asks the bank what it would refuse, and only then writes."""

from collections.abc import Collection, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from time import time
from typing import Any

from lastro.bank import Bank
from lastro.dates import DateOrder
from lastro.errors import LastroError, OutcomeUnknown, Transient
from lastro.spreadsheets.problems import BadFile, Problems
from lastro.spreadsheets.reading import read_rows
from lastro_cli.importing import columns, cross_checks
from lastro_cli.importing.causes import cause_of
from lastro_cli.importing.checking import check_accounts, check_postings
from lastro_cli.importing.sending import Send, send_all
from lastro_cli.importing.staging import Item, Rows, Staging
from lastro_cli.importing.stated_balances import find_wrong_stated_balances
from lastro_cli.meter import Meter
from lastro_cli.output import tell


async def import_files(
    bank: Bank,
    accounts: Path,
    history: Path | None,
    *,
    encoding: str = "utf-8",
    accounts_encoding: str = "",
    history_encoding: str = "",
    accounts_sheet: str = "",
    history_sheet: str = "",
    date_order: DateOrder | None = None,
    ignored_columns: Collection[str] = (),
    skip_live_accounts: bool = False,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Returns the control totals, and how much of the files was new to the bank."""
    read = partial(read_rows, optional=columns.OPTIONAL_COLUMNS, ignored=ignored_columns, warn=tell)
    with closing(Staging(accounts, history or accounts)) as staging:
        account_rows = read(
            accounts,
            columns.account_columns(),
            aliases=columns.ACCOUNT_ALIASES,
            encoding=accounts_encoding or encoding,
            sheet=accounts_sheet,
            option_prefix="--accounts-",
        )
        staging.add_accounts(_metered(accounts, account_rows))
        if history:
            history_rows = read(
                history,
                columns.history_columns(date_order),
                aliases=columns.HISTORY_ALIASES,
                encoding=history_encoding or encoding,
                sheet=history_sheet,
                option_prefix="--history-",
                on_balance=staging.add_stated_balance,
            )
            if zero_count := staging.add_history(_metered(history, history_rows)):
                tell(f"{history.name}: leaving out the rows whose amount is zero: {zero_count:,}")

        await _check_files(bank, staging)
        skipped_count = await check_postings(bank, staging, skip_live_accounts=skip_live_accounts)
        result = staging.totals()._asdict() | {
            "new_account_count": staging.count_new_accounts(),
            "new_posting_count": staging.count_new_postings(),
            "dry_run": dry_run,
        }
        if not dry_run:
            await _write(bank, staging)
    if skip_live_accounts:
        result["skipped_row_count"] = skipped_count
    return result


def _metered(path: Path, rows: Rows) -> Rows:
    with Meter(f"Reading {path.name}") as meter:
        for row in rows:
            meter.advance()
            yield row


async def _check_files(bank: Bank, staging: Staging) -> None:
    problems = Problems()
    cross_checks.find_future_dates(staging, problems, round(time() * 1_000_000))
    cross_checks.find_repeated_accounts(staging, problems)
    # Only the bank's answer settles which account each row of the history belongs to.
    await check_accounts(bank, staging)
    cross_checks.find_repeated_postings(staging, problems)
    cross_checks.find_wrong_closing_balances(staging, problems)
    cross_checks.find_wrong_running_balances(staging, problems)
    cross_checks.find_doubled_opening_balances(staging, problems)
    await find_wrong_stated_balances(bank, staging, problems)
    problems.require_none()


async def _write(bank: Bank, staging: Staging) -> None:
    totals, problems = staging.totals(), Problems()
    total = totals.account_count + staging.count_opening_balances() + totals.posting_count
    steps: list[tuple[Send, Iterator[Item]]] = [
        (bank.accounts.batch_open_accounts, staging.accounts()),
        (bank.accounts.batch_import_postings, staging.opening_balances()),
        (bank.accounts.batch_import_postings, staging.postings()),
    ]
    advice = "the import stopped partway; run it again to finish, and nothing is posted twice"
    try:
        with Meter("Importing", total) as meter:
            for send, items in steps:
                async for results in send_all(send, items):
                    for item, result in results:
                        if isinstance(result, LastroError):
                            problems.add(item.path, item.line, cause_of(result))
                    meter.advance(len(results))
                problems.require_none()
    except BadFile as error:
        raise BadFile(f"{error.message}\nThe bank changed meanwhile: {advice}") from None
    except Transient as error:
        raise OutcomeUnknown(f"the bank stopped answering: {advice}") from error
