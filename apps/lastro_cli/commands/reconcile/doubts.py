from typing import Annotated

import typer

from lastro_cli.arguments import RequestId, connect
from lastro_cli.commands.reconcile.options import Operator
from lastro_cli.output import emit, table

_COLUMNS = "payment_id", "reference", "amount_cents", "doubt_time", "query_count", "escalated"

app = typer.Typer()

Payment = Annotated[str, typer.Argument(metavar="PAYMENT", help="The payment's id.")]


@app.command()
async def doubts() -> None:
    """List the payments whose outcome is unknown, and the proposals that await approval."""
    from lastro_cli.progress import catch_up_briefly

    async with connect() as bank:
        await catch_up_briefly(bank, "reconciler")
        found = [each async for each in bank.reconciler.iter_doubts(page_size=1000)]
    proposals = (
        f"{each.proposal.proposal_id}: {each.proposal.person} says that {each.payment_id} "
        f"{'settled' if each.proposal.settled else 'did not settle'}: {each.proposal.evidence}"
        for each in found
        if each.HasField("proposal")
    )
    emit({"doubts": found}, *table(found, *_COLUMNS), *proposals)


@app.command()
async def propose(
    payment_id: Payment,
    settled: Annotated[bool, typer.Option("--settled/--not-settled", help="Whether money moved.")],
    evidence: Annotated[str, typer.Option(help="What shows it.")],
    person: Operator,
    request_id: RequestId = "",
) -> None:
    """Say how an escalated payment ended. Nothing happens until a second person approves."""
    async with connect(person) as bank:
        emit(
            await bank.reconciler.propose_outcome(
                request_id=request_id, payment_id=payment_id, settled=settled, evidence=evidence
            )
        )


@app.command()
async def approve(
    payment_id: Payment,
    proposal_id: Annotated[str, typer.Argument(metavar="PROPOSAL")],
    person: Operator,
    request_id: RequestId = "",
) -> None:
    """Make another person's proposal the payment's outcome."""
    async with connect(person) as bank:
        emit(
            await bank.reconciler.approve_outcome(
                request_id=request_id, payment_id=payment_id, proposal_id=proposal_id
            )
        )
