"""Building an index while its table takes writes.

`CREATE INDEX CONCURRENTLY` cannot run in a transaction, so it can be left half done, as an index
that is marked invalid. Each step here first looks at what an earlier attempt left.
"""

from typing import Annotated, Any

import asyncpg
import msgspec

from lastro.errors import InvalidRequest

_MAX_NAME_LENGTH = 63
"""PostgreSQL cuts a longer name short, which could give two partitions' indexes the same one."""


class ConcurrentIndex(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The content of a `.index.toml` migration."""

    name: Annotated[str, msgspec.Meta(pattern="^[a-z_][a-z0-9_]*$")]
    table: str
    definition: str
    """All that follows the table in `CREATE INDEX`, such as `(due_time) WHERE open`."""
    unique: bool = False

    @property
    def sql(self) -> str:
        """The ordinary statement, which blocks writes for as long as it runs."""
        return self.statement(self.name, self.table) + ";"

    def statement(self, name: str, table: str, *, concurrently: bool = False) -> str:
        create = "CREATE UNIQUE INDEX" if self.unique else "CREATE INDEX"
        if concurrently:
            create += " CONCURRENTLY"
        return f"{create} {name} ON {table} {self.definition}"


async def build_concurrently(db: "asyncpg.Connection[Any]", index: ConcurrentIndex) -> str | None:
    """Does the long part. Returns what is left to run in the migration's transaction, if anything.

    PostgreSQL cannot index a partitioned table concurrently. So each partition is indexed by
    itself, and the ordinary statement then only adopts those indexes, without reading a row.
    """
    is_partitioned = await db.fetchval(
        "SELECT relkind = 'p' FROM pg_class WHERE oid = $1::text::regclass", index.table
    )
    if not is_partitioned:
        await _build(db, index, index.name, index.table)
        return None
    partitions = await db.fetch(
        """SELECT relid::text AS qualified_name, relname
           FROM pg_partition_tree($1::text::regclass) JOIN pg_class ON oid = relid
           WHERE isleaf ORDER BY relname""",
        index.table,
    )
    for partition in partitions:
        name = f"{index.name}_{partition['relname']}"
        await _build(db, index, name, partition["qualified_name"])
    return index.sql


async def _build(
    db: "asyncpg.Connection[Any]", index: ConcurrentIndex, name: str, table: str
) -> None:
    if len(name) > _MAX_NAME_LENGTH:
        raise InvalidRequest(f"the index name {name} is longer than {_MAX_NAME_LENGTH} characters")
    earlier = await db.fetchrow(
        """SELECT indexrelid::regclass::text AS qualified_name, indisvalid
           FROM pg_index JOIN pg_class ON oid = indexrelid
           WHERE indrelid = $1::text::regclass AND relname = $2""",
        table,
        name,
    )
    if earlier and earlier["indisvalid"]:
        return
    if earlier:
        await db.execute(f"DROP INDEX CONCURRENTLY {earlier['qualified_name']}")
    await db.execute(index.statement(name, table, concurrently=True))
