from dataclasses import replace

import pytest

from lastro_dev.stack.postgres import PostgresServer
from tests.support import open_account


@pytest.mark.slow
async def test_reads_are_served_from_a_standby_and_wait_there_for_their_version(own_stack):
    async with own_stack(only=["accounts"]) as stack, stack.bank(timeout_seconds=60) as bank:
        standby = PostgresServer("postgres-standby", stack.home, stack.plan.bin_dir)
        primary = stack.plan.servers["postgres"].url
        copy = "--write-recovery-conf", "--checkpoint=fast", "--no-sync"
        await standby.run("pg_basebackup", "-d", primary, "-D", standby.inside / "data", *copy)
        stack.children["standby"] = standby.child
        try:
            await stack.start("standby")
            read_store = replace(stack.plan.stores["accounts_read"], server_urls=[standby.url])
            (stack.children["accounts"].env["LASTRO_READ_REPLICA_URL"],) = read_store.urls("app")
            await stack.stop("accounts")
            await stack.start("accounts")

            account = await open_account(bank, 5)
            read = await bank.accounts.get_balance(account_id=account, min_version=2)
            assert read.posted_cents == 5
            await stack.stop("postgres")
            assert (await bank.accounts.get_balance(account_id=account)).posted_cents == 5
        finally:
            await stack.stop("standby")
            standby.close()
