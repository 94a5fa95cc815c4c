"""A later release's migration adds columns while this release is still running."""

from datetime import timedelta

from lastro_sandbox.boleto.control import Issue
from tests.audit.tampering import verify

ALL_TABLES = """SELECT oid::regclass::text AS name FROM pg_class
    WHERE relkind IN ('r', 'p') AND NOT relispartition
      AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')"""


async def use_every_rail(desk):
    """Returns the cents posted and held in a new account afterwards."""
    card = await desk.card(1000_00)
    account_id = card.account_id
    other_id = await desk.account(0)
    await desk.bank.accounts.transfer(
        account_id=account_id, to_account_id=other_id, amount_cents=1_00
    )
    await card.buy(20_00)
    (line,) = await desk.house.issue(Issue(30_00))
    boleto = await desk.api.pay_boleto(account_id=account_id, line=line)
    await desk.reaches(boleto.payment_id, "SETTLED")
    await desk.credited(account_id, 400_00)
    await desk.reaches(await desk.send(account_id, 5_00, "closed"), "REJECTED")
    await desk.reaches(await desk.in_doubt(account_id, "silent", 100_00), "SETTLED")
    await desk.stack.caught_up()
    shown = await desk.bank.accounts.get_balance(account_id=account_id)
    return shown.posted_cents, shown.held_cents


async def test_the_bank_goes_on_when_every_table_gains_a_column(desk):
    # First once as it is, so that the services have prepared statements that the change outdates.
    assert await use_every_rail(desk) == (1249_00, 0)
    for store in desk.stack.plan.stores:
        async with desk.stack.superuser(store) as db:
            tables = await db.fetch(ALL_TABLES)
            assert tables
            for table in tables:
                await db.execute(f"ALTER TABLE {table['name']} ADD COLUMN added_later text")

    assert await use_every_rail(desk) == (1249_00, 0)
    assert not await verify(desk.bank)
    desk.stack.advance(timedelta(days=1))
    for counterparty in ("card", "boleto"):
        await desk.compare(counterparty, await desk.statement(counterparty))
    assert await desk.run() == {}

    # Background work retries a failure quietly, so only its log would show one.
    for name, program in desk.stack.plan.programs.items():
        assert "Traceback" not in program.log_file.read_text(), name
