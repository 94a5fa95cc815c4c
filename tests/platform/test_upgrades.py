import re
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import asyncpg
import pytest

from lastro.services import SERVICES
from lastro_cli.services import schemas_of
from lastro_dev.stack.databases import Store
from lastro_runtime.db.migrate import CONTRACTION, UnusableSchema, migrate, scripts
from lastro_runtime.db.pool import Database
from lastro_runtime.settings import Schema
from tests.support import CommandLine

STEPS = {
    "0001_notes.sql": "CREATE TABLE notes (old text); GRANT SELECT ON notes TO :app",
    "0002_new.sql": "CREATE INDEX ON notes (old)",
    f"0003_old{CONTRACTION}": "ALTER TABLE notes DROP old",
}
BREAKS_OLDER_RELEASES = re.compile(
    r"\b(DROP (?!NOT NULL|CONSTRAINT|INDEX)|RENAME|REVOKE .* FROM :app|SET NOT NULL"
    r"|ALTER (COLUMN )?\w+ (SET DATA )?TYPE|ADD (?!CONSTRAINT|PRIMARY|UNIQUE|CHECK|FOREIGN))",
    re.IGNORECASE,
)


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


async def test_a_service_exits_on_a_schema_that_it_cannot_use(stack, notes):
    env = stack.plan.programs["accounts"].env | {"LASTRO_DATABASE_URL": notes[0].urls("app")[0]}

    run = await CommandLine(stack.home.path, **env)("serve", "accounts")

    assert run.code == 3 and "run `lastro migrate`" in run.err


def test_only_a_contraction_removes_or_tightens():
    assert BREAKS_OLDER_RELEASES.search(STEPS[f"0003_old{CONTRACTION}"])
    assert BREAKS_OLDER_RELEASES.search("ALTER TABLE notes ADD new text")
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
