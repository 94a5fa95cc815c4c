from msgspec.structs import replace

from lastro.audit.errors import BadEvidence
from lastro.audit.exports import export_bundle
from lastro.audit.verifier import verify_bundle
from lastro.money import format_reais
from lastro_dev.demo.stage import Stage

ORDER = 90
REASON = "the demo"


async def play(stage: Stage) -> None:
    stage.title("A regulator checks the account without trusting the bank")
    bundle = await export_bundle(stage.bank, stage.account_id, REASON)
    stage.say(
        f"Offline, its {bundle.version} facts give {format_reais(bundle.posted_cents)}, "
        f"and each is in checkpoint {bundle.checkpoint.number}."
    )
    opening, deposit, *rest = bundle.entries
    forged = replace(
        deposit, fact=replace(deposit.fact, amount_cents=deposit.fact.amount_cents + 1)
    )
    try:
        verify_bundle(replace(bundle, entries=[opening, forged, *rest]))
    except BadEvidence as error:
        stage.say(f"With one cent added to the deposit: {error.message}.")
    else:
        stage.require(False, "a forged bundle is refused")

    stage.title("Audit verifies every log")
    await stage.stack.caught_up()
    async for update in stage.bank.audit.verify_logs(reason=REASON):
        result = update.verification
    stage.require(result.ok, "the verification finds nothing wrong")
    stage.say(
        f"Verified {result.fact_count} facts of {', '.join(result.services)}, and "
        f"{result.balance_count} balances, against checkpoint {result.checkpoint_number}."
    )
