from lastro.type.v1.party_pb2 import Party
from lastro_dev.demo.stage import Stage

ORDER = 0


async def play(stage: Stage) -> None:
    accounts = stage.bank.accounts
    stage.title("A customer opens an account and deposits R$ 2.000,00")
    holder = Party(name="Demo Customer", tax_id="529.982.247-25")
    opened = await accounts.open_account(holder=holder, external_id="demo")
    stage.account_id = opened.account_id
    stage.say(f"Account {opened.account_id}: branch {opened.branch}, number {opened.number}.")
    for _ in range(2):
        deposit = await accounts.deposit(
            request_id="first-deposit",
            account_id=opened.account_id,
            amount_cents=2000_00,
            description="First deposit",
        )
    stage.say(f"The app retries the deposit, and gets the same posting: {deposit.posting_id}.")
    stage.require(await stage.show_balance() == (2000_00, 0), "a retry moves no money")
