from typing import Annotated

import typer

from lastro.errors import InvalidRequest
from lastro.ids import PARTITIONS
from lastro_cli.meter import Meter
from lastro_cli.output import emit
from lastro_cli.services import find_databases

app = typer.Typer(help="Which database holds each of the ledger's 16 shards.")


@app.command("list")
async def list_shards() -> None:
    """Show the shard map. Databases are numbered from 1, in the order of their URLs."""
    from lastro_runtime.db.admin import connect_all
    from lastro_runtime.eventstore.shard_moves import read_placements

    async with connect_all(find_databases("accounts").owner_urls) as databases:
        emit({"shards": [each._asdict() for each in await read_placements(databases)]})


@app.command()
async def move(
    shard: Annotated[int, typer.Argument(min=0, max=PARTITIONS - 1, metavar="SHARD")],
    to: Annotated[int, typer.Option(min=1, metavar="DATABASE", help="As in `lastro shard list`.")],
) -> None:
    """Move a shard to another database. Only its own writes pause, and only for a moment."""
    from lastro_runtime.eventstore.shard_moves import move_shard

    urls = find_databases("accounts").owner_urls
    if to > len(urls):
        raise InvalidRequest(
            f"there is no database {to}: the ledger has {len(urls)}. "
            f"Locally, add more with `lastro up --databases {to}`"
        )
    with Meter("Facts copied") as meter:
        moved = await move_shard(urls, shard, to, meter.update)
    emit(moved._asdict())
