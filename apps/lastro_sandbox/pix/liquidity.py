"""The STR, the central bank's system that moves money between reserves and a Conta PI.

Only LPI0001 and LPI0003 are simulated. It never closes, and reserves never run out.
"""

from functools import partial

from aiohttp import web

from lastro_rails.lpi import LiquidityAnswer, LiquidityTransfer
from lastro_rails.spi import ids
from lastro_rails.unconfirmed import LPI_NO_FUNDS, LPI_SETTLED
from lastro_sandbox.pix import serving
from lastro_sandbox.pix.books import Operation
from lastro_sandbox.pix.central_bank import CentralBank, UnitOfWork


def routes(central_bank: CentralBank) -> list[web.RouteDef]:
    async def serve(request: web.Request) -> web.Response:
        transfer = LiquidityTransfer.from_xml(await serving.body_of(request))
        serving.require_participant(central_bank, request, transfer.ispb)
        return serving.xml(await central_bank.commit(partial(_move, transfer)))

    return [web.post("/str/lpi", serving.handler(central_bank, serve, "lpi"))]


def _move(transfer: LiquidityTransfer, unit: UnitOfWork) -> bytes:
    ispb, control_number = transfer.ispb, transfer.control_number
    content = f"{transfer.code} {transfer.amount_cents}"
    query = "SELECT request, answer FROM liquidity WHERE ispb = ? AND control_number = ?"
    if first := unit.db.execute(query, (ispb, control_number)).fetchone():
        if first["request"] != content:
            raise serving.Problem(400, "ControlNumberAlreadyUsed", "it named another transfer")
        return bytes(first["answer"])
    str_number = f"STR{unit.now:%Y%m%d}{ids.random_suffix(9)}"
    funded = transfer.to_conta_pi or (
        transfer.amount_cents <= unit.books.balance(ispb).available_cents
    )
    if funded:
        unit.books.put(
            Operation(
                id=str_number,
                end_to_end_id="L" + ids.new_end_to_end_id(ispb, unit.now)[1:],
                amount_cents=transfer.amount_cents,
                debtor_account="" if transfer.to_conta_pi else ispb,
                creditor_account=ispb if transfer.to_conta_pi else "",
                state="settled",
                receive_time=unit.now,
                settle_time=unit.now,
            )
        )
    situation = LPI_SETTLED if funded else LPI_NO_FUNDS
    answer = LiquidityAnswer(str_number, situation, unit.now).to_xml(transfer)
    unit.db.execute(
        "INSERT INTO liquidity (ispb, control_number, request, answer) VALUES (?, ?, ?, ?)",
        (ispb, control_number, content, answer),
    )
    return answer
