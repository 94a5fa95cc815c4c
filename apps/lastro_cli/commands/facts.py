from enum import StrEnum
from typing import Annotated

import typer

from lastro.services import SERVICES
from lastro_cli.arguments import connect
from lastro_cli.output import ExitCode, emit, table

Service = StrEnum("Service", SERVICES)  # type: ignore[misc]

app = typer.Typer(help="See how far a service's consumers have read, and work on parked facts.")


@app.command()
async def progress(service: Service) -> None:
    """Show each consumer's position, and whether it has stopped."""
    async with connect() as bank:
        emit(await getattr(bank, service).get_progress())


@app.command()
async def parked(service: Service) -> None:
    """List the facts that could not be handled, and why."""
    async with connect() as bank:
        found = await getattr(bank, service).list_parked_facts()
    emit(found, *table(found.parked_facts, "park_time", "consumer", "fact_id", "type", "error"))


@app.command()
async def redrive(service: Service) -> None:
    """Try the parked facts again. Exits 1 if any stays parked."""
    async with connect() as bank:
        result = await getattr(bank.with_options(timeout_seconds=300), service).redrive_facts()
    emit(result)
    if result.parked_count:
        raise typer.Exit(ExitCode.FAILED)


@app.command()
async def discard(
    service: Service,
    fact_id: Annotated[str, typer.Argument(help="From `lastro facts parked`.")],
    reason: Annotated[str, typer.Option(help="Why it can never succeed, and what you do instead.")],
    person: Annotated[str, typer.Option("--as", metavar="PERSON", help="Who you are.")],
) -> None:
    """Agree to give up on a parked fact. It is discarded when a second person agrees."""
    async with connect(person) as bank:
        client = getattr(bank.with_options(timeout_seconds=300), service)
        result = await client.discard_fact(fact_id=fact_id, reason=reason)
    people = " and ".join(result.people)
    if result.discarded:
        emit(result, f"{people} discarded {fact_id}. The facts behind it have been tried again.")
    else:
        emit(result, f"{people} has agreed. A second person must run this too.")
