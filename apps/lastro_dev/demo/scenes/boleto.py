import asyncio

from lastro.payments import states
from lastro.payments.errors import BoletoAlreadyPaid
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro.payments.v1.resources_pb2 import Payment
from lastro.reconciler.v1.resources_pb2 import COUNTERPARTY_BOLETO
from lastro_cli.payments.showing import timeline
from lastro_dev.demo.stage import Stage
from lastro_sandbox.boleto.control import BoletoControl, Fate, Issue

ORDER = 50
_MAX_WAIT_SECONDS = 30


async def play(stage: Stage) -> None:
    async with BoletoControl(f"http://{stage.stack.plan.addresses['sandbox']}") as house:
        power, school, gym, water = await house.issue(
            Issue(89_90, utility=True),
            Issue(250_00, Fate.LOST),
            Issue(70_00, Fate.RETURNED),
            Issue(40_00, Fate.SILENT, utility=True),
        )

        stage.title("A power bill of R$ 89,90 is paid, and cannot be paid again")
        posted_cents, held_cents = await stage.show_balance()
        await _wait_for_outcome(stage, await _pay(stage, power, "Power bill"))
        try:
            await _pay(stage, power, "Power bill")
        except BoletoAlreadyPaid as refusal:
            stage.say(f"Under a new request id: {refusal.message}.")
        after = posted_cents - 89_90, held_cents
        stage.require(await stage.show_balance() == after, "the bill is debited once")

        stage.title("A boleto of R$ 70,00 is paid, and then sent back")
        paid = await _pay(stage, gym, "Gym")
        await _wait_for_payment(
            stage, PaymentFilter(original_payment_id=paid, states=[states.CREDITED])
        )
        stage.say("The debit stays on the statement, and a Reversed credit follows it.")
        stage.require(await stage.show_balance() == after, "the money is back")

        stage.title("Two boletos get no answer. Unlike a Pix, a boleto can be cancelled")
        lost, silent = await _pay(stage, school, "School"), await _pay(stage, water, "Water bill")
        stage.say(*timeline(await _wait_for_outcome(stage, lost)))
        await _wait_for_payment(stage, PaymentFilter(states=[states.INDETERMINATE]))
        stage.say("The other's cancellation is never answered, so it waits for the daily file.")
        waiting = await stage.show_balance()
        stage.require(waiting == (after[0], held_cents + 40_00), "only the second is still held")
        await _compare_file(stage, house)
        stage.say(*timeline(await _wait_for_outcome(stage, silent)))
        settled = await stage.show_balance()
        stage.require(settled == (after[0] - 40_00, held_cents), "the file settles it")


async def _pay(stage: Stage, line: str, description: str) -> str:
    accepted = await stage.bank.payments.pay_boleto(
        account_id=stage.account_id, line=line, description=description
    )
    stage.say(f"{description}: {line}, as {accepted.rail_reference}.")
    return accepted.payment_id


async def _wait_for_outcome(stage: Stage, payment_id: str) -> Payment:
    async with asyncio.timeout(_MAX_WAIT_SECONDS):
        changes = stage.bank.payments.watch_payment(payment_id=payment_id)
        return [change.payment async for change in changes][-1]


async def _wait_for_payment(stage: Stage, wanted: PaymentFilter) -> None:
    async with asyncio.timeout(_MAX_WAIT_SECONDS):
        while not (await stage.bank.payments.list_payments(filter=wanted)).payments:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def _compare_file(stage: Stage, house: BoletoControl) -> None:
    reconciler = stage.bank.reconciler
    lines = await house.statement("boleto")
    await reconciler.upload_lines(
        upload_id="boleto",
        references=[line.reference for line in lines],
        dates=[str(line.day) for line in lines],
        amounts_cents=[line.amount_cents for line in lines],
    )
    compared = await reconciler.compare_file(
        counterparty=COUNTERPARTY_BOLETO, upload_id="boleto", part_count=1
    )
    stage.say(f"The file has {compared.line_count} lines, and {compared.open_break_count} breaks.")
    stage.require(not compared.open_break_count, "the file agrees with the ledger")
