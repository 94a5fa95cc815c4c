from pathlib import Path
from typing import Annotated

import typer

from lastro_cli.arguments import DateOrderOption, IgnoredColumns, connect, timeout_seconds
from lastro_cli.output import ExitCode, emit

# A batch of a thousand rows gets this many times the deadline of a single call.
_BATCH_TIMEOUT_FACTOR = 3

Encoding = Annotated[str, typer.Option(help="Of this file alone.")]
Sheet = Annotated[str, typer.Option(help="If several of this workbook's sheets have rows.")]

app = typer.Typer()


@app.command("import")
async def import_accounts(
    accounts: Annotated[
        Path, typer.Argument(metavar="ACCOUNTS.csv", help="CSV or .xlsx: external_id,name,tax_id.")
    ],
    history: Annotated[
        Path | None,
        typer.Option(metavar="POSTINGS.csv", help="CSV or .xlsx: id,external_id,date,amount."),
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of both files, such as cp1252.")] = "utf-8",
    accounts_encoding: Encoding = "",
    history_encoding: Encoding = "",
    accounts_sheet: Sheet = "",
    history_sheet: Sheet = "",
    date_order: DateOrderOption = None,
    ignore_column: IgnoredColumns = None,
    skip_live_accounts: Annotated[
        bool,
        typer.Option(
            "--skip-live-accounts",
            help="List and leave out new rows of accounts that are in use. Exits 1 if any are.",
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything, and write nothing.")
    ] = False,
) -> None:
    """Bring in accounts and their history from another ledger. It is safe to run again."""
    from lastro_cli.importing.steps import import_files

    async with connect() as bank:
        result = await import_files(
            bank.with_options(timeout_seconds=timeout_seconds() * _BATCH_TIMEOUT_FACTOR),
            accounts,
            history,
            encoding=encoding,
            accounts_encoding=accounts_encoding,
            history_encoding=history_encoding,
            accounts_sheet=accounts_sheet,
            history_sheet=history_sheet,
            date_order=date_order,
            ignored_columns=ignore_column or (),
            skip_live_accounts=skip_live_accounts,
            dry_run=dry_run,
        )
    emit(result)
    if result.get("skipped_row_count"):
        raise typer.Exit(ExitCode.FAILED)
