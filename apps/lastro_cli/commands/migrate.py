import os
from typing import Annotated

import typer

from lastro.errors import InvalidRequest, Unavailable
from lastro.services import SERVICES
from lastro_cli.output import emit
from lastro_cli.services import find_databases, schemas_of

app = typer.Typer()


@app.command()
async def migrate(
    service: Annotated[str, typer.Argument(help="By default, all of the local stack's.")] = "",
    contract: Annotated[
        bool, typer.Option("--contract", help="Also remove what only older releases use.")
    ] = False,
) -> None:
    """Bring a service's databases up to date, as their owner (LASTRO_DATABASE_OWNER_URL)."""
    from lastro_runtime.db.migrate import migrate
    from lastro_runtime.db.pool import is_outage

    if service not in SERVICES and (service or "LASTRO_DATABASE_OWNER_URL" in os.environ):
        raise InvalidRequest(f"name the service to migrate: one of {', '.join(SERVICES)}")
    applied = []
    for name in [service] if service else SERVICES:
        for setting, schema in schemas_of(name).items():
            owner_urls, app_role = find_databases(name, setting)
            try:
                applied += await migrate(owner_urls, schema, app_role, contract=contract)
            except Exception as error:
                if not is_outage(error):
                    raise
                raise Unavailable(f"cannot migrate the database of {name}: {error}") from error
    emit({"applied": applied}, *applied or ["Already up to date."])
