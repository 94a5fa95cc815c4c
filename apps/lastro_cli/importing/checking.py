"""Asking the bank which rows it already has, and which it would refuse."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from lastro.bank import Bank
from lastro.errors import LastroError
from lastro.spreadsheets.problems import Problems
from lastro_cli.importing import cross_checks
from lastro_cli.importing.causes import LIVE_ACCOUNT, cause_of
from lastro_cli.importing.leading_zeros.accounts import respell_accounts, respelled_ids
from lastro_cli.importing.leading_zeros.postings import respell_postings
from lastro_cli.importing.sending import Results, send_all
from lastro_cli.importing.staging import Item, Staging
from lastro_cli.meter import Meter
from lastro_cli.output import tell

_EXAMPLES = 3


async def check_accounts(bank: Bank, staging: Staging) -> None:
    async def ask(accounts: Iterator[Item], total: int) -> None:
        opens = partial(bank.accounts.batch_open_accounts, validate_only=True)
        with Meter("Checking accounts", total) as meter:
            async for results in send_all(opens, accounts):
                staging.record_accounts(*_by_answer(results))
                meter.advance(len(results))

    problems = Problems()
    await ask(staging.accounts(), staging.totals().account_count)
    has_changed = await respell_accounts(bank, staging, problems)
    problems.require_none()
    if examples := list(islice(respelled_ids(staging), _EXAMPLES)):
        pairs = ", ".join(f"{written} as {known}" for written, known in examples)
        tell(f"Some external ids differ only in leading zeros: reading {pairs}")
    if has_changed:
        cross_checks.find_repeated_accounts(staging, problems)
        await ask(staging.accounts(only_unmatched=True), staging.count_new_accounts())
    for line, refusal in staging.refused_accounts():
        problems.add(staging.accounts_path, line, refusal)
    problems.require_none()


async def check_postings(bank: Bank, staging: Staging, *, skip_live_accounts: bool) -> int:
    """Only for accounts that the bank has already. Returns how many rows were skipped."""
    problems, skipped_count = Problems(), 0
    posts = partial(bank.accounts.batch_import_postings, validate_only=True)
    with Meter("Checking postings") as meter:
        async for results in send_all(posts, staging.postings(skip_new=True)):
            staging.record_postings(*_by_answer(results))
            meter.advance(len(results))
    await respell_postings(bank, staging)

    async for results in send_all(posts, staging.opening_balances(skip_new=True)):
        _, unmatched = _by_answer(results)
        for line, refusal in unmatched:
            if refusal == LIVE_ACCOUNT and skip_live_accounts:
                tell(f"{staging.accounts_path.name}, line {line}: opening balance skipped")
                staging.leave_out_opening_balance(line)
                skipped_count += 1
            elif refusal:
                problems.add(staging.accounts_path, line, refusal)
    for line, refusal in staging.refused_postings():
        if refusal == LIVE_ACCOUNT and skip_live_accounts:
            tell(f"{staging.history_path.name}, line {line}: skipped")
            staging.leave_out_posting(line)
            skipped_count += 1
        else:
            problems.add(staging.history_path, line, refusal)
    problems.require_none()
    return skipped_count


def _by_answer(results: Results) -> tuple[list[int], list[tuple[int, str]]]:
    """The lines that the bank has, and the others with its refusal, or none."""
    matched = [item.line for item, result in results if result is True]
    unmatched = [
        (item.line, cause_of(result) if isinstance(result, LastroError) else "")
        for item, result in results
        if result is not True
    ]
    return matched, unmatched
