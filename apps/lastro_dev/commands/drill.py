from typing import Annotated

import typer

from lastro_cli.output import emit, tell

app = typer.Typer()


@app.command()
async def drill(
    seconds: Annotated[
        float, typer.Option(min=0.1, max=600, help="How long load runs before each disaster.")
    ] = 3,
) -> None:
    """Rehearse failover, restore and the loss of a region under load, on servers of its own."""
    from lastro_dev.drill.schedule import run_drill
    from lastro_dev.stack.options import forget_outside_settings

    forget_outside_settings()
    tell("Starting isolated servers...")
    report = await run_drill(seconds)
    emit(report)
    if not report["ok"]:
        raise typer.Exit(1)
