from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import duckdb
import pytest

from lastro.accounts.v1.accounts_pb2 import DepositRequest
from lastro.audit import exports
from lastro.audit.parquet import STATE_FILE, open_folder
from lastro.audit.v1.audit_pb2 import ExportFactsResponse
from lastro.errors import ForkedHistory, InvalidRequest
from lastro.facts.v1.facts_pb2 import Fact
from lastro_runtime.rpc.paging import encode_token
from tests.support import open_account


def query(folder, sql):
    facts = f"read_parquet('{folder}/*/*.parquet', hive_partitioning = true)"
    return duckdb.sql(sql.format(facts=facts)).fetchall()


def page(*positions, seconds=0):
    facts = [
        Fact(id=f"accounts/0/{n}", position=n, record_time={"seconds": seconds}) for n in positions
    ]
    return ExportFactsResponse(facts=facts, cursor=str(positions[-1]))


async def test_duckdb_over_an_export_made_in_steps_gives_the_ledgers_balances(audited, tmp_path):
    bank, account_id = audited.bank, await open_account(audited.bank, 380_50)
    first = await audited.lastro.json("audit", "parquet", "--out", tmp_path)
    for _ in range(3):
        deposit = {"account_id": account_id, "amount_cents": 3, "description": "café"}
        await bank.accounts.batch_deposit(requests=[DepositRequest(**deposit) for _ in range(900)])
    await audited.stack.caught_up()
    added, total = await exports.export_parquet(bank, tmp_path, "test")

    assert added > 5400 and total == first["fact_count"] + added
    assert query(tmp_path, "SELECT count(*), count(DISTINCT fact_id) FROM {facts}") == [
        (total,) * 2
    ]
    sums = (
        "SELECT key, sum(amount_cents), count(*) FROM {facts} WHERE service = 'accounts' GROUP BY 1"
    )
    async with audited.stack.superuser("accounts_read") as db:
        live = await db.fetch(
            "SELECT account_id, sum(posted_cents), max(version) FROM live.periods GROUP BY 1"
        )
    assert sorted(query(tmp_path, sums)) == sorted(map(tuple, live))
    described = "SELECT count(*) FROM {facts} WHERE contains(body_json, 'café')"
    assert query(tmp_path, described) == [(2700,)]


@pytest.mark.parametrize("step", ["replace", "rename"])
def test_an_export_cut_short_resumes_with_each_fact_once(tmp_path, monkeypatch, step):
    def crash(*_):
        raise KeyboardInterrupt

    def export(folder):
        for each in (page(1, 2), page(3, seconds=86_400), page(4, seconds=2 * 86_400)):
            if int(each.cursor) > int(folder.state.cursor or 0):
                folder.add(each.facts)
        folder.commit("4")

    with open_folder(tmp_path) as folder:
        folder.add(page(1, 2).facts)
        folder.commit("2")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, step, crash)
            export(folder)
    assert query(tmp_path, "SELECT count(*) FROM {facts}") == [(2,)]
    with open_folder(tmp_path) as folder:
        export(folder)
    # Midnight in UTC is still the day before in Brasília.
    assert query(tmp_path, "SELECT position, day::text FROM {facts} ORDER BY 1") == [
        (1, "1969-12-31"),
        (2, "1969-12-31"),
        (3, "1970-01-01"),
        (4, "1970-01-02"),
    ]


def test_a_folder_that_would_get_facts_twice_is_refused(tmp_path):
    with open_folder(tmp_path) as folder:
        folder.add(page(1).facts)
        folder.commit("1")
        with pytest.raises(InvalidRequest, match="another export"), open_folder(tmp_path):
            pass
    (tmp_path / STATE_FILE).unlink()
    with pytest.raises(InvalidRequest, match="use a new folder"), open_folder(tmp_path):
        pass


@pytest.mark.parametrize("position", [1, 10**9])
async def test_a_cursor_of_another_history_is_refused(audited, victim, position):
    with pytest.raises(ForkedHistory):
        cursor = encode_token([("audit", 0, position, bytes(8))])
        await audited.bank.audit.export_facts(reason="test", cursor=cursor)


async def test_a_logical_replication_subscriber_gets_old_facts_and_new(audited, victim, eventually):
    store = audited.stack.plan.stores["audit"]
    source = store.urls("subscriber")[0]
    async with audited.stack.superuser("audit") as db:
        await db.execute("CREATE DATABASE warehouse")
        # On one server, CREATE SUBSCRIPTION would wait for itself if it made the slot.
        await db.execute("SELECT pg_create_logical_replication_slot('warehouse', 'pgoutput')")
        columns = await db.fetchval(
            """SELECT string_agg(format('%I %s', attname, atttypid::regtype), ', ')
               FROM pg_attribute WHERE attrelid = 'copies'::regclass AND attnum > 0"""
        )
    warehouse = await asyncpg.connect(
        urlsplit(store.urls()[0])._replace(path="/warehouse").geturl()
    )
    await warehouse.execute(f"CREATE TABLE copies ({columns})")
    await warehouse.execute(
        f"""CREATE SUBSCRIPTION warehouse CONNECTION '{source}' PUBLICATION lastro_facts
            WITH (create_slot = false)"""
    )

    async def has(account_id, cents):
        total = "SELECT sum(amount_cents) FROM copies WHERE key = $1"
        assert await warehouse.fetchval(total, account_id) == cents

    try:
        await eventually(lambda: has(victim, 123_45))
        newcomer = await open_account(audited.bank, 77)
        await eventually(lambda: has(newcomer, 77))
    finally:
        await warehouse.execute("DROP SUBSCRIPTION warehouse")
        await warehouse.close()
