from typing import Annotated

import typer

from lastro.accounts.books import Book
from lastro.money import parse_reais
from lastro_cli.arguments import Account, Description, RequestId, connect
from lastro_cli.commands.account.options import PartialAmount, Person, Reason
from lastro_cli.output import emit

app = typer.Typer()

Operator = Annotated[str, typer.Option("--as", metavar="PERSON", help="Who answers for it.")]


@app.command()
async def reverse(
    account: Annotated[
        str, typer.Argument(metavar="ACCOUNT", help="For a transfer, the one that got the money.")
    ],
    posting_id: str,
    amount: PartialAmount = None,
    description: Description = "",
    person: Person = "",
    request_id: RequestId = "",
) -> None:
    """Undo a posting, in whole or in part."""
    async with connect(person) as bank:
        response = await bank.accounts.reverse_posting(
            request_id=request_id,
            account_id=account,
            posting_id=posting_id,
            amount_cents=amount,
            description=description,
        )
    emit(response)


@app.command()
async def adjust(
    account: Account,
    amount: Annotated[
        int, typer.Argument(metavar="AMOUNT", parser=parse_reais, help="Negative for a debit.")
    ],
    reason: Reason,
    person: Operator,
    against: Annotated[Book, typer.Option(help="The book on the other side.")] = Book.SUSPENSE,
    reference: Annotated[str, typer.Option(help="What it corrects, such as a break's id.")] = "",
    request_id: RequestId = "",
) -> None:
    """Propose a correction. No money moves until a second person approves it."""
    async with connect(person) as bank:
        response = await bank.accounts.propose_adjustment(
            request_id=request_id,
            account_id=account,
            amount_cents=amount,
            contra_book=against.value,
            reason=reason,
            reference=reference,
        )
    emit(response)


@app.command()
async def approve(
    account: Account, adjustment_id: str, person: Operator, request_id: RequestId = ""
) -> None:
    """Post a correction that someone else proposed."""
    async with connect(person) as bank:
        response = await bank.accounts.approve_adjustment(
            request_id=request_id, account_id=account, adjustment_id=adjustment_id
        )
    emit(response)
