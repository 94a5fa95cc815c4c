import re
from datetime import datetime
from hashlib import sha256

import msgspec
from msgspec.structs import astuple

from lastro.audit.bundle import Fact
from lastro.audit.merkle import Frontier
from lastro_audit.domain import replay
from lastro_audit.domain.sealed import unseal
from lastro_runtime.domain import Record, chain_hash
from lastro_runtime.eventstore.sealed import SEALED
from tests.audit.vectors import EARLIER, FACTS, FOLDER, sealed


def record(fact):
    times = {name: datetime.fromisoformat(fact[name]) for name in ("record_time", "effective_time")}
    raw = {name: bytes.fromhex(fact[name]) for name in ("digest", "trace", "body", "hash")}
    return Record(**fact | times | raw, partition=3)


def test_the_writer_and_the_offline_verifier_both_give_the_published_hashes_and_roots():
    last, tree = {}, Frontier()
    for vector in FACTS:
        stored, content = record(vector["fact"]), bytes.fromhex(vector["content"])
        previous = last.get(stored.key, b"")
        leaf = sha256(b"\0" + previous + content).digest()
        assert stored.hash == leaf == chain_hash(previous, stored)
        assert msgspec.convert(vector["fact"], Fact).content() == content
        last[stored.key] = stored.hash
        tree.extend([stored.hash])
        assert tree.root.hex() == vector["root"]


async def test_postgresql_assembles_the_published_bytes(audited):
    async with audited.stack.superuser("accounts") as db:
        await db.execute("SET TIME ZONE 'America/Sao_Paulo'; CREATE TEMP TABLE own (LIKE facts)")
        rows = [astuple(record(each["fact"])) for each in FACTS]
        await db.copy_records_to_table("own", records=rows)
        assert (
            await db.fetchval(f"SELECT array_agg({SEALED} ORDER BY position) FROM own") == sealed()
        )


def test_the_examples_in_the_manual_are_the_vectors():
    manual = (FOLDER.parent / "log.md").read_text()
    worked = manual.partition("```hex\n")[2].partition("```")[0]
    assert "".join(re.findall(r"^[0-9a-f]+", worked, re.MULTILINE)) == FACTS[2]["content"]
    assert FACTS[2]["fact"]["hash"] in manual
    assert EARLIER.text.decode() in manual


def test_a_replay_that_has_freed_its_memory_asks_for_the_links_it_needs(monkeypatch):
    monkeypatch.setattr(replay, "MAX_KEYS", 1)
    run, facts = replay.Replay(), unseal(sealed())
    hashes = {(fact.key.decode(), fact.version): fact.hash for fact in facts}
    for part in (facts[:3], facts[3:]):
        wanted = run.find_missing_links(part)
        links = {key: (version, hashes[key, version]) for key, version in wanted.items()}
        run.check_chains(part, links)
    assert (wanted, run.faults) == ({"0123456789abcd3": 2, "cash-3": 1}, [])
