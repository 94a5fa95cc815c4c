import asyncio

from lastro.money import format_reais
from lastro.payments import states
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro.payments.v1.resources_pb2 import Payment
from lastro_cli.payments.showing import timeline
from lastro_dev.demo.stage import Stage
from lastro_rails import spi
from lastro_sandbox.pix.control import PayIn, PixControl
from lastro_sandbox.pix.parties import BANK_ISPB

ORDER = 10
_ARRIVAL_SECONDS = 30


async def play(stage: Stage) -> None:
    stage.title("A Pix of R$ 380,00 crosses the SPI and settles")
    await _follow(stage, await _send(stage, 380_00, "ok@sandbox.test", "Rent"))
    stage.require(await stage.show_balance() == (1620_00, 0), "a settled Pix is debited once")

    stage.title("A Pix to a closed account is rejected, and its hold is released")
    reason = (await _follow(stage, await _send(stage, 50_00, "closed@sandbox.test", "Gift"))).reason
    stage.say(f'The customer reads: "{reason.message_pt}" ({reason.message_en})')
    stage.require(await stage.show_balance() == (1620_00, 0), "a rejected Pix moves nothing")

    stage.title("The SPI's answer is late. A timeout is not a result, so the hold stays")
    await _late(stage)
    stage.require(await stage.show_balance() == (1500_00, 0), "a late Pix is debited once")

    stage.title("A Pix of R$ 200,00 comes in, and part of it is returned")
    await _incoming(stage)
    stage.require(await stage.show_balance() == (1650_00, 0), "only the part returned has left")


async def _send(stage: Stage, cents: int, key: str, description: str) -> str:
    sent = await stage.bank.payments.send_pix(
        account_id=stage.account_id, amount_cents=cents, key=key, description=description
    )
    stage.say(f"To {key}, as {sent.end_to_end_id}.")
    return sent.payment_id


async def _follow(stage: Stage, name: str) -> Payment:
    changes = [each.payment async for each in stage.bank.payments.watch_payment(payment_id=name)]
    stage.say(*timeline(changes[-1]))
    return changes[-1]


async def _late(stage: Stage) -> None:
    payment_id = await _send(stage, 120_00, "late@sandbox.test", "Groceries")
    async for change in stage.bank.payments.watch_payment(payment_id=payment_id):
        if (state := change.payment.state) in (states.SENT, states.INDETERMINATE):
            now = await stage.bank.accounts.get_balance(
                account_id=stage.account_id, consistent=True
            )
            if now.held_cents:
                stage.say(f"{states.name_of(state)}: {format_reais(now.held_cents)} is held.")
    await _follow(stage, payment_id)


async def _incoming(stage: Stage) -> None:
    payments = stage.bank.payments
    account = (await stage.bank.accounts.get_account(account_id=stage.account_id)).account
    payee = spi.Party(BANK_ISPB, account.branch, account.number, "CACC", account.holder.tax_id)
    async with PixControl(f"http://{stage.stack.home.address('sandbox')}") as sandbox:
        (reference,) = await sandbox.pay_in(PayIn(payee, 200_00, description="Shared dinner"))
    async with asyncio.timeout(_ARRIVAL_SECONDS):
        arrived = PaymentFilter(rail_reference=reference)
        while not (await payments.list_payments(filter=arrived)).payments:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    stage.say("We accept it, and credit it only when the SPI says that it has settled.")
    await _follow(stage, reference)
    returned = await payments.return_pix(
        payment_id=reference, amount_cents=50_00, description="Paid too much"
    )
    stage.say(f"R$ 50,00 goes back, as a payment of its own: {returned.return_id}.")
    await _follow(stage, returned.payment_id)
