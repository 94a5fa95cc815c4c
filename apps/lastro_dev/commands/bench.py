from typing import Annotated

import typer

from lastro.errors import InvalidRequest
from lastro_cli import discovery
from lastro_cli.output import emit

SCENARIOS = "lastro_dev.bench.scenarios"

app = typer.Typer()


@app.command()
async def bench(
    name: Annotated[str, typer.Argument(help=", ".join(discovery.names_in(SCENARIOS)))],
    seconds: Annotated[int, typer.Option(min=1, help="How long to keep each load up.")] = 15,
    size: Annotated[
        int | None, typer.Option(min=16, help="Accounts, events or items, if not the usual number.")
    ] = None,
) -> None:
    """Measure a workload and its baseline, on a stack of its own with every service running."""
    from lastro_dev.bench.rig import open_rig

    if name not in (names := discovery.names_in(SCENARIOS)):
        raise InvalidRequest(f"no benchmark is named {name!r}; there are: {', '.join(names)}")
    scenario = discovery.load(SCENARIOS, name)
    async with open_rig(seconds, size, getattr(scenario, "ENV", {})) as rig:
        emit({"name": name, **await scenario.run(rig)})
