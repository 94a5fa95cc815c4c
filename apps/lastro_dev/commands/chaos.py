from typing import Annotated

import typer

from lastro.errors import InvalidRequest
from lastro.ids import PARTITIONS
from lastro_cli.output import emit

app = typer.Typer()


@app.command()
async def chaos(
    seed: Annotated[int, typer.Option(min=0, max=2**63, help="Chooses the calls and the faults.")],
    seconds: Annotated[
        float, typer.Option(min=1, max=120, help="Of storm, for each seed, if the bank keeps up.")
    ] = 10,
    seeds: Annotated[int, typer.Option(min=1, max=10_000, help="How many, one after another.")] = 1,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="Only these kinds. Repeat it for more.")
    ] = None,
    replicas: Annotated[
        int, typer.Option(min=1, max=PARTITIONS, help="Processes of each service.")
    ] = 3,
    jobs: Annotated[
        int, typer.Option(min=1, max=64, help="Banks that share the seeds. Each can use two cores.")
    ] = 1,
) -> None:
    """Break a bank of its own under load, heal it, and check every cent. Exits 1 on a violation."""
    from lastro_dev.chaos.campaign import Campaign
    from lastro_dev.chaos.faults import FAULTS
    from lastro_dev.chaos.jobs import run_in_jobs
    from lastro_dev.stack.options import forget_outside_settings

    if unknown := set(fault or ()) - FAULTS.keys():
        raise InvalidRequest(f"{min(unknown)!r} is no kind of fault: use {', '.join(FAULTS)}")
    forget_outside_settings()
    all_seeds = range(seed, seed + seeds)
    if jobs == 1:
        report = await Campaign(seconds, fault, replicas=replicas).run(all_seeds)
    else:
        options = [f"--seconds={seconds}", f"--replicas={replicas}"]
        options += [f"--fault={kind}" for kind in fault or ()]
        report = await run_in_jobs(all_seeds, jobs, options)
    emit(report)
    if not report["ok"]:
        raise typer.Exit(1)
