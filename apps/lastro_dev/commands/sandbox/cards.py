from typing import Annotated
from zlib import crc32

import typer

from lastro.errors import Refusal
from lastro_cli.arguments import Amount, RequestId, connect
from lastro_cli.commands.card import Card
from lastro_cli.output import emit
from lastro_dev.commands.sandbox.address import sandbox_url
from lastro_sandbox.cards.fates import Fate

app = typer.Typer()


class PurchaseDeclined(Refusal):
    """declined with response code {response_code}: {cause}"""


@app.command()
async def purchase(
    card: Card,
    amount: Amount,
    fate: Annotated[Fate, typer.Option(help="What the merchant and the network do.")] = Fate.OK,
    merchant: Annotated[str, typer.Option(help="Shown on the statement.")] = "Sandbox Store",
    request_id: RequestId = "",
) -> None:
    """Buy with a card: the network authorizes, then captures. Exits 1 if it is declined."""
    from msgspec.structs import asdict

    from lastro_cli.progress import catch_up_briefly
    from lastro_sandbox.cards.control import CardControl, CardDetails, Sale

    async with connect() as bank, CardControl(sandbox_url()) as network:
        details = CardDetails.of(await bank.cards.reveal_card(card_token=card))
        sale = Sale(details, amount, fate, merchant, f"{card} {request_id}")
        (receipt,) = await network.purchase(sale)
        await catch_up_briefly(bank, "accounts")
    if not receipt.captured_cents:
        _require_approved(receipt.response_code, receipt.purchase_reference)
    emit(asdict(receipt))


@app.command()
async def refund(
    card: Card,
    reference: Annotated[str, typer.Argument(metavar="PURCHASE", help="Its reference.")],
    amount: Amount,
    request_id: RequestId = "",
) -> None:
    """Have the merchant give back some or all of a purchase."""
    from lastro_cli.progress import catch_up_briefly
    from lastro_rails.iso8583 import Kind, Request
    from lastro_sandbox.cards.control import CardControl

    async with connect() as bank, CardControl(sandbox_url()) as network:
        found = await bank.cards.get_purchase(card_token=card, purchase_reference=reference)
        advice = Request(
            kind=Kind.REFUND,
            # Above those that the purchase itself has used.
            trace_number=str(100_000 + crc32(request_id.encode()) % 800_000),
            retrieval_reference=found.purchase.purchase_reference,
            number=(await bank.cards.reveal_card(card_token=card)).number,
            amount_cents=amount,
            merchant_name=found.purchase.merchant.name,
        )
        response = await network.send(advice)
        await catch_up_briefly(bank, "accounts")
    _require_approved(response.code, advice.retrieval_reference)
    emit({"rail_reference": advice.reference, "refunded_cents": amount})


def _require_approved(code: str, reference: str) -> None:
    from lastro_rails.iso8583 import Code

    if code != Code.APPROVED:
        cause = Code(code).name.lower().replace("_", " ")
        raise PurchaseDeclined(response_code=code, cause=cause, purchase_reference=reference)
