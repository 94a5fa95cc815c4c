from lastro.money import format_reais
from lastro.payments import states
from lastro.payments.v1.resources_pb2 import Payment
from lastro_cli.payments.showing import timeline
from lastro_dev.demo.stage import Stage

ORDER = 30
_CENTS_BY_KEY = {"silent@sandbox.test": 70_00, "lost@sandbox.test": 90_00}


async def play(stage: Stage) -> None:
    stage.title("Two verdicts are lost. One Pix settled and one did not, and they look the same")
    posted_cents, _ = await stage.show_balance()
    payment_ids = []
    for key, cents in _CENTS_BY_KEY.items():
        sent = await stage.bank.payments.send_pix(
            account_id=stage.account_id, amount_cents=cents, key=key, description="No answer"
        )
        stage.say(f"{format_reais(cents)} to {key}, as {sent.end_to_end_id}.")
        payment_ids.append(sent.payment_id)
    stage.say("Both holds stay while the reconciler asks the central bank.")

    for payment_id, expected in zip(payment_ids, (states.SETTLED, states.REJECTED), strict=True):
        payment = await _wait_for_outcome(stage, payment_id)
        stage.say(*timeline(payment))
        stage.require(payment.state == expected, "each ends as it did at the central bank")
    balance = await stage.show_balance()
    stage.require(balance == (posted_cents - 70_00, 0), "only the one that settled is debited")


async def _wait_for_outcome(stage: Stage, payment_id: str) -> Payment:
    changes = stage.bank.payments.watch_payment(payment_id=payment_id)
    return [each.payment async for each in changes][-1]
