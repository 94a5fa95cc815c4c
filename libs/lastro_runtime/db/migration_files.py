"""A schema's migrations: numbered files, in three kinds.

- `0002_name.sql` is an expansion. It only adds, so that the release before it still runs.
- `0003_name.index.toml` is an expansion too: an index that is built without blocking writes.
- `0004_name.contract.sql` is a contraction. It removes or tightens, and is applied on request, once
  no older release is running.
"""

from importlib.resources import files
from typing import NamedTuple

import msgspec

from lastro.errors import InvalidRequest
from lastro_runtime.db.concurrent_index import ConcurrentIndex
from lastro_runtime.settings import Schema

CONTRACTION = ".contract.sql"
_CONCURRENT_INDEX = ".index.toml"


class Migration(NamedTuple):
    sql: str
    """Runs in one transaction. On empty tables it is the whole migration."""
    concurrent_index: ConcurrentIndex | None = None
    """On tables that are in use, this is built instead."""


def read_migrations(schema: Schema) -> dict[str, Migration]:
    """In the order in which they are applied, by the name that the `migrations` table records."""
    found = {}
    for folder in schema.folders:
        package, *path = folder.split(".")
        for file in sorted(files(package).joinpath(*path).iterdir(), key=lambda file: file.name):
            name = f"{folder}/{file.name}"
            if name.endswith(".sql"):
                found[name] = Migration(file.read_text("utf-8"))
            elif name.endswith(_CONCURRENT_INDEX):
                index = _read_index(name, file.read_bytes())
                found[name] = Migration(index.sql, index)
    return found


def with_role(sql: str, quoted_role: str) -> str:
    """Fills in `GRANT ... TO :app` and `REVOKE ... FROM :app`, where SQL takes no parameter."""
    return sql.replace("TO :app", f"TO {quoted_role}").replace("FROM :app", f"FROM {quoted_role}")


def _read_index(name: str, content: bytes) -> ConcurrentIndex:
    try:
        return msgspec.toml.decode(content, type=ConcurrentIndex)
    except msgspec.DecodeError as error:
        raise InvalidRequest(f"{name} does not describe an index: {error}") from None
