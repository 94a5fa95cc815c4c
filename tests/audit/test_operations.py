"""One stack, taken through restarts. The last test leaves it broken."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from lastro.audit.checkpoints import Checkpoint
from lastro.audit.exports import export_bundle
from lastro.audit.signatures import to_pem
from lastro.audit.verifier import verify_bundle
from lastro.ids import partition_of
from lastro_dev.stack.wiring.audit import new_signing_key
from tests.audit import tampering
from tests.audit.tampering import located, meddling, verify
from tests.support import open_account

FAILURES = "lastro_audit_chain_failures_total"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def audited(own_stack):
    env = {"LASTRO_CHECKPOINT_SECONDS": "0.2", "LASTRO_TIME_SCALE": "0.005"}
    async with (
        own_stack(only=["accounts", "audit"], env=env) as stack,
        stack.bank(timeout_seconds=60) as bank,
    ):
        yield SimpleNamespace(stack=stack, bank=bank)


async def signed_size(bank, account_id):
    checkpoint = Checkpoint.from_proto((await bank.audit.get_status()).checkpoint)
    head = checkpoint.tree("accounts", partition_of(account_id))
    return head.size if head else 0


async def test_checkpoints_and_the_nightly_verification_need_no_caller(audited, eventually):
    stack, bank = audited.stack, audited.bank
    account_id = await open_account(bank, 1)
    await eventually(lambda: signed_size(bank, account_id))
    stack.advance(timedelta(days=1))
    morning = stack.now() - timedelta(hours=1)

    async def verified():
        last = (await bank.audit.get_status()).verification
        return last.ok and last.fact_count >= 3 and last.start_time.seconds > morning.timestamp()

    await eventually(verified)


async def test_after_a_crash_and_a_new_key_old_checkpoints_still_hold(audited, victim):
    stack, bank = audited.stack, audited.bank
    kept = (await bank.audit.sign_checkpoint(reason="test")).checkpoint
    await stack.kill("audit", restart=False)
    await bank.accounts.set_limit(account_id=victim, limit_cents=1)
    await stack.flush_redis()
    stack.children["audit"].env |= {
        "LASTRO_SIGNING_KEY": new_signing_key(),
        "LASTRO_RETIRED_KEYS": to_pem(kept.signature.public_key),
    }
    await stack.start("audit")

    new, old = (await bank.audit.get_status()).keys
    assert (new.active, old.active, old.key_id) == (True, False, kept.signature.key_id)
    assert await verify(bank, earlier_checkpoint=kept) == []
    bundle = await export_bundle(bank, victim, "test", Checkpoint.from_proto(kept))
    assert bundle.checkpoint.signature.key_id == new.key_id
    verify_bundle(bundle, [new.public_key, old.public_key], Checkpoint.from_proto(kept))


async def test_audit_signs_no_tree_that_contradicts_its_last_checkpoint(audited, victim):
    stack, bank = audited.stack, audited.bank
    await bank.audit.sign_checkpoint(reason="test")
    before, rows = await signed_size(bank, victim), "service = 'accounts'"
    async with meddling(stack, "audit", "trees", rows) as db:
        await db.execute(
            f"UPDATE trees SET peaks = overlay(peaks PLACING 'xxxx' FROM 1) WHERE {rows}"
        )
        kept = (await bank.audit.sign_checkpoint(reason="test")).checkpoint
        assert await stack.metric("audit", FAILURES, service="accounts") > 0
    assert await signed_size(bank, victim) == before
    assert await verify(bank, earlier_checkpoint=kept) == []


async def test_statements_answer_while_the_ledger_is_down(audited, victim, eventually):
    await audited.stack.kill("accounts", restart=False)
    found = await audited.bank.audit.get_balance(reason="test", account_id=victim)
    assert found.posted_cents == 123_45
    await audited.stack.start("accounts")
    await eventually(audited.bank.accounts.get_progress)


async def test_a_fact_altered_before_audit_saw_it_stops_the_copy(audited, eventually):
    stack, bank = audited.stack, audited.bank
    await stack.kill("audit", restart=False)
    account_id = await open_account(bank, 1)
    await bank.accounts.deposit(account_id=account_id, amount_cents=2)
    async with stack.superuser("accounts") as db:
        await tampering.change_amount(db, "facts", account_id)
    await stack.start("audit")

    await eventually(
        lambda: stack.metric("audit", "lastro_consumer_halted", consumer="copy-accounts")
    )
    assert await stack.metric("audit", FAILURES, service="accounts") >= 1
    assert located(await verify(bank)) == {
        ("ALTERED", "ORIGIN", partition_of(account_id), account_id, 3),
        ("COPY_STOPPED", "ORIGIN", None, "", 0),
    }
