"""The table that says which payment has each boleto."""

from importlib.resources import files

import asyncpg
import pytest


async def test_the_migration_finds_the_claims_that_a_log_already_has(desk):
    paid = await desk.ends(await desk.pay(await desk.account(), await desk.issue()))
    script = (files("lastro_payments") / "migrations/0004_boleto_claims.sql").read_text()
    claim = "SELECT name, claim_time FROM boleto_claims WHERE payment_id = $1"

    async with desk.stack.superuser("payments") as db:
        (indexed,) = await db.fetch(claim, paid.payment_id)
        # The script's table becomes a temporary one, which hides the real one from this session.
        await db.execute("SET search_path = pg_temp, public")
        await db.execute(script.partition("GRANT")[0])
        assert await db.fetch(
            claim.replace("boleto_claims", "pg_temp.boleto_claims"), paid.payment_id
        ) == [indexed]


async def test_the_migration_refuses_to_run_beside_the_release_that_lacks_the_table(desk):
    script = (files("lastro_payments") / "migrations/0004_boleto_claims.sql").read_text()
    async with desk.stack.superuser("payments") as old, desk.stack.superuser("payments") as db:
        await old.execute("SELECT pg_advisory_lock(hashtext('lastro payments leader'))")
        with pytest.raises(asyncpg.RaiseError, match="stop every replica"):
            await db.execute(script.partition("GRANT")[0])
