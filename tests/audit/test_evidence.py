import asyncio
import json
from uuid import uuid4

import pytest

from lastro.accounts.v1.accounts_pb2 import DepositRequest
from lastro.audit import merkle
from lastro.audit.checkpoints import Checkpoint
from lastro.audit.errors import NotInAudit
from lastro.audit.exports import export_bundle
from lastro.ids import partition_of
from tests.audit.tampering import verify
from tests.support import CommandLine, open_account


async def test_a_bundle_is_checked_with_no_bank_against_a_key_and_a_kept_checkpoint(
    audited, tmp_path
):
    bank, lastro = audited.bank, audited.lastro
    key, kept, file = (tmp_path / name for name in ("key.pem", "kept.json", "bundle.json"))
    account_id = await open_account(bank, 380_50)
    await asyncio.gather(
        lastro.json("audit", "keys", "--out", key),
        lastro.json("audit", "checkpoint", "--out", kept),
    )
    await bank.accounts.place_hold(account_id=account_id, reference="rent", amount_cents=80_00)
    await lastro.json("audit", "export", account_id, "--out", file, "--checkpoint", kept)

    offline = CommandLine(tmp_path / "no-bank")
    check = "audit", "verify", "--bundle", file, "--public-key", key, "--checkpoint", kept
    result = await offline.json(*check)
    assert (result["posted_cents"], result["held_cents"]) == (380_50, 80_00)
    assert result["key_trusted"] and result["earlier_checkpoint_number"]

    bundle = json.loads(file.read_text())
    bundle["entries"][1]["fact"]["amount_cents"] += 1
    file.write_text(json.dumps(bundle))
    run = await offline(*check)
    assert run.code == 1 and f"account {account_id}, version 2" in run.err


async def test_a_history_of_several_pages_makes_one_bundle(audited):
    traced = audited.bank.with_options(traceparent=f"00-{'ab' * 16}-{'cd' * 8}-01")
    account_id = await open_account(traced, 1)
    deposits = [DepositRequest(account_id=account_id, amount_cents=2) for _ in range(1000)]
    await traced.accounts.batch_deposit(requests=deposits)
    bundle = await export_bundle(audited.bank, account_id, "test")
    assert (bundle.version, bundle.posted_cents) == (1002, 2001)


async def test_each_checkpoint_provably_extends_the_last_and_covers_its_facts(audited, victim):
    audit, shard = audited.bank.audit, partition_of(victim)
    heads = []
    for count in (1, 63, 200):
        deposits = [DepositRequest(account_id=victim, amount_cents=1) for _ in range(count)]
        last = (await audited.bank.accounts.batch_deposit(requests=deposits)).results[-1].response
        answer = await audit.get_inclusion_proof(reason="test", fact_id=last.posting_id)
        head = Checkpoint.from_proto(answer.checkpoint).tree("accounts", shard)
        fact, path = answer.proof.fact, list(map(bytes.fromhex, answer.proof.inclusion_path))
        root = bytes.fromhex(head.root)
        assert merkle.includes(root, head.size, fact.position - 1, fact.hash, path)
        for old_root, old_size in heads:
            proof = await audit.get_consistency_proof(
                reason="test",
                service="accounts",
                partition=shard,
                first_size=old_size,
                second_size=head.size,
            )
            path = list(map(bytes.fromhex, proof.consistency_path))
            assert merkle.extends(root, head.size, old_root, old_size, path)
        heads.append((root, head.size))

    numbers = [each.number async for each in audit.iter_checkpoints(reason="test", page_size=2)]
    assert numbers == list(range(numbers[0], 0, -1))
    with pytest.raises(NotInAudit):
        await audit.get_inclusion_proof(reason="test", fact_id=f"accounts/0/{10**9}")
    with pytest.raises(NotInAudit, match="no posting"):  # One that a restore lost.
        await audit.get_inclusion_proof(reason="test", fact_id=f"{last.posting_id}#5f3a09c2")


async def test_a_verification_beside_running_commands_finds_nothing(audited):
    bank, done = audited.bank, asyncio.Event()
    accounts = [await open_account(bank, 10**6) for _ in range(4)]

    async def pay(source, destination):
        while not done.is_set():
            await bank.accounts.transfer(
                account_id=source, to_account_id=destination, amount_cents=1
            )
            await bank.accounts.place_hold(account_id=source, reference=uuid4().hex, amount_cents=1)

    payers = asyncio.gather(pay(*accounts[:2]), pay(*accounts[2:]))
    try:
        assert [await verify(bank) for _ in range(2)] == [[], []]
    finally:
        done.set()
        await payers
