import asyncio
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from uuid import uuid4

import asyncpg
import pytest

from lastro.errors import InvalidRequest
from lastro.services import SERVICES
from lastro_cli.services import schemas_of
from lastro_dev.stack.databases import Store
from lastro_runtime.db.migrate import UnusableSchema, migrate, scripts
from lastro_runtime.db.migration_files import CONTRACTION, with_role
from lastro_runtime.db.pool import Database
from lastro_runtime.settings import Schema
from tests.support import CommandLine, eventually

STEPS = {
    "0001_notes.sql": "CREATE TABLE notes (old text); GRANT SELECT ON notes TO :app",
    "0002_new.sql": "CREATE INDEX ON notes (old)",
    f"0003_old{CONTRACTION}": "ALTER TABLE notes DROP old",
}
BREAKS_OLDER_RELEASES = re.compile(
    r"\b(DROP (?!NOT NULL|CONSTRAINT|INDEX)|RENAME|REVOKE .* FROM :app|SET NOT NULL"
    r"|ALTER (COLUMN )?\w+ (SET DATA )?TYPE"
    # A new column that must be filled, by a release that does not know it.
    r"|ADD (?!CONSTRAINT|CHECK)(?![^,;]*\b(DEFAULT|GENERATED)\b)[^,;]*NOT NULL)",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
async def stack(own_stack):
    async with own_stack(only=["accounts"]) as stack:
        yield stack


@pytest.fixture
async def notes(stack, tmp_path, monkeypatch):
    """A store, and `release(n)`, which installs the program that has the first n migrations."""
    name = f"notes_{uuid4().hex[:8]}"
    (folder := tmp_path / name).mkdir()
    (folder / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def release(number):
        for place, (file, script) in enumerate(STEPS.items()):
            (folder / file).unlink(missing_ok=True)
            if place < number:
                (folder / file).write_text(script)

    release(1)
    servers = stack.plan.stores["accounts"].server_urls
    store = Store("notes", "database_url", Schema((name,)), name, servers, stack.home)
    await store.provision()
    return store, release


async def start(store):
    async with Database(store.urls("app")[0], store.schema) as database:
        await database.check_schema()


async def upgrade(store, **options):
    applied = await migrate(store.urls("owner"), store.schema, f"{store.name}_app", **options)
    return [name.partition("/")[2] for name in applied]


async def test_a_release_runs_on_an_expanded_schema_but_not_an_older_or_contracted_one(notes):
    store, release = notes
    release(3)
    with pytest.raises(UnusableSchema, match=r"lacks .*0002_new\.sql: run `lastro migrate`"):
        await start(store)

    assert await upgrade(store) == ["0002_new.sql"]
    for number in (1, 3):
        release(number)
        await start(store)

    assert await upgrade(store, contract=True) == ["0003_old.contract.sql"]
    await start(store)
    release(2)
    for attempt in (start, upgrade):
        with pytest.raises(UnusableSchema, match=r"contracted by .*0003_old"):
            await attempt(store)


async def test_a_migration_gives_way_to_a_long_transaction(notes, monkeypatch):
    monkeypatch.setattr("lastro_runtime.db.migrate._LOCK_TIMEOUT", "50ms")
    store, release = notes
    release(2)
    reader = await asyncpg.connect(store.urls("owner")[0])
    await reader.execute("BEGIN; LOCK notes")

    with pytest.raises(asyncpg.LockNotAvailableError):
        await upgrade(store)
    await reader.close()
    monkeypatch.setattr("lastro_runtime.db.migrate._LOCK_TIMEOUT", "60s")
    assert await upgrade(store) == ["0002_new.sql"]


def add_migration(store, file, content):
    (Path(import_module(store.name).__file__).parent / file).write_text(content)


@asynccontextmanager
async def owner(store):
    db = await asyncpg.connect(store.urls("owner")[0])
    try:
        yield db
    finally:
        await db.close()


async def indexes(db):
    """The object id of each index of the test, and whether it is valid."""
    rows = await db.fetch(
        """SELECT relname, oid, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
           WHERE starts_with(relname, 'by_')"""
    )
    return {row["relname"]: (row["oid"], row["indisvalid"]) for row in rows}


async def waiting_build(db):
    """The server process that builds an index, once it waits for an open transaction."""

    async def find():
        query = """SELECT pid FROM pg_stat_progress_create_index
                   WHERE datname = current_database() AND starts_with(phase, 'waiting')"""
        return await db.fetchval(query) or False

    return await eventually(find)


async def test_an_index_is_built_beside_writes_and_goes_on_after_an_interruption(notes):
    store, _ = notes
    index = 'name = "by_old"\ntable = "notes"\ndefinition = "(old)"'
    add_migration(store, "0002_by_old.index.toml", index)
    async with owner(store) as db, owner(store) as slow_writer:
        await slow_writer.execute("BEGIN; INSERT INTO notes (old) VALUES ('slow')")
        interrupted = asyncio.create_task(upgrade(store))
        builder = await waiting_build(db)
        await db.execute("SET lock_timeout = '1ms'; INSERT INTO notes (old) VALUES ('quick')")
        await db.execute("SELECT pg_cancel_backend($1)", builder)
        with pytest.raises(asyncpg.QueryCanceledError):
            await interrupted
        assert [valid for _, valid in (await indexes(db)).values()] == [False]
        with pytest.raises(UnusableSchema):
            await start(store)
        await slow_writer.execute("COMMIT")

        # Two at once, as when two replicas start.
        applied = await asyncio.gather(upgrade(store), upgrade(store))

        assert sorted(applied) == [[], ["0002_by_old.index.toml"]]
        assert [valid for _, valid in (await indexes(db)).values()] == [True]
    await start(store)


async def test_a_partitioned_table_is_indexed_one_partition_at_a_time(notes):
    store, _ = notes
    tables = """CREATE TABLE lines (part int, number int) PARTITION BY LIST (part);
                CREATE TABLE lines_1 PARTITION OF lines FOR VALUES IN (1);
                CREATE TABLE lines_2 PARTITION OF lines FOR VALUES IN (2);
                INSERT INTO lines (part, number) VALUES (1, 1), (2, 1), (2, 1)"""
    index = 'name = "by_number"\ntable = "lines"\ndefinition = "(part, number)"\nunique = true'
    add_migration(store, "0002_lines.sql", tables)
    add_migration(store, "0003_by_number.index.toml", index)
    async with owner(store) as db:
        with pytest.raises(asyncpg.UniqueViolationError):
            await upgrade(store)
        half_done = await indexes(db)
        await db.execute("DELETE FROM lines_2")

        assert await upgrade(store) == ["0003_by_number.index.toml"]

        done = await indexes(db)
    assert done.keys() == {"by_number", "by_number_lines_1", "by_number_lines_2"}
    assert all(valid for _, valid in done.values())
    assert done["by_number_lines_1"] == half_done["by_number_lines_1"]
    assert done["by_number_lines_2"] != half_done["by_number_lines_2"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("0002_a.sql", "CREATE INDEX CONCURRENTLY ON notes (old)", "write an .index.toml"),
        ("0002_a.index.toml", 'name = "by_old"\ntable = "notes"', "missing .*definition"),
    ],
)
async def test_a_badly_written_index_migration_says_what_is_wrong(notes, file, content, cause):
    store, _ = notes
    add_migration(store, file, content)
    with pytest.raises(InvalidRequest, match=f"{file}.*{cause}"):
        await upgrade(store)


def test_only_a_grant_or_a_revoke_names_the_services_role():
    untouched = "SELECT x::app, ' :app'; "
    assert with_role(untouched + "GRANT ALL ON t TO :app; REVOKE ALL ON t FROM :app", '"A b"') == (
        untouched + 'GRANT ALL ON t TO "A b"; REVOKE ALL ON t FROM "A b"'
    )


async def test_a_service_exits_on_a_schema_that_it_cannot_use(stack, notes):
    env = stack.plan.programs["accounts"].env | {"LASTRO_DATABASE_URL": notes[0].urls("app")[0]}

    run = await CommandLine(stack.home.path, **env)("serve", "accounts")

    assert run.code == 3 and "run `lastro migrate`" in run.err


def test_only_a_contraction_removes_or_tightens():
    assert BREAKS_OLDER_RELEASES.search(STEPS[f"0003_old{CONTRACTION}"])
    assert BREAKS_OLDER_RELEASES.search("ALTER TABLE notes ADD a int NOT NULL, ADD b int DEFAULT 0")
    assert not BREAKS_OLDER_RELEASES.search("ALTER TABLE notes ADD new text")
    assert not BREAKS_OLDER_RELEASES.search("ALTER TABLE notes ADD new text NOT NULL DEFAULT ''")
    for service in SERVICES:
        for schema in schemas_of(service).values():
            for name, script in scripts(schema).items():
                found = BREAKS_OLDER_RELEASES.search(re.sub("--.*", "", script))
                assert not found or name.endswith(CONTRACTION), f"{name}: {found[0]}"


def test_a_contract_may_grow_but_not_break_once_it_is_released(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    def check(fields, release):
        proto.write_text(f'syntax = "proto3"; package lastro.v1; message Note {{ {fields} }}')
        (tmp_path / "docs/upgrades.md").write_text(f"Latest release: `{release}`\n")
        return run(sys.executable, "-m", "tools.breaking")

    (tmp_path / "tools").symlink_to(Path(__file__).parents[2] / "tools")
    (tmp_path / "docs").mkdir()
    (proto := tmp_path / "protos/lastro/v1/note.proto").parent.mkdir(parents=True)
    assert check("string text = 1;", "none").returncode == 1
    run("git", "init")
    run("git", "add", "protos")
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "One")
    commit = run("git", "rev-parse", "HEAD").stdout.strip()

    assert check("string text = 1; int64 cents = 2;", commit).returncode == 0
    assert check("optional string text = 1;", commit).returncode == 0
    assert check("repeated string text = 1;", commit).returncode == 1
    broken = check("int64 text = 1;", commit)
    assert broken.returncode == 1 and "changed type" in broken.stdout
    assert "git fetch --tags" in check("string text = 1;", "v9").stderr
