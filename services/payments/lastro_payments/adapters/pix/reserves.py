"""Liquidity between the reserve account and the Conta PI, which goes through the STR."""

from datetime import datetime

from lastro.brasilia import accounting_date
from lastro.errors import Unavailable
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import LIQUIDITY_DIRECTION_TOP_UP
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_rails import lpi
from lastro_rails.errors import Malformed
from lastro_rails.http import RequestFailed
from lastro_rails.unconfirmed import LPI_NO_FUNDS


class Reserves:
    def __init__(self, url: str, identity: SpiIdentity) -> None:
        self._ispb = identity.ispb
        self._port: lpi.LpiPort = lpi.HttpLpi(url, identity.tls)

    async def close(self) -> None:
        await self._port.close()

    async def move(
        self, key: str, asked: facts.LiquidityRequested, ask_time: datetime
    ) -> facts.LiquidityMoved | facts.LiquidityRefused:
        """Safe to repeat: the message is the same, and `key` is its control number."""
        inward = asked.direction == LIQUIDITY_DIRECTION_TOP_UP
        day = accounting_date(ask_time)
        transfer = lpi.LiquidityTransfer(key, self._ispb, asked.amount_cents, inward, day)
        try:
            answer = await self._port.transfer(transfer)
        except (RequestFailed, Malformed) as failure:
            raise Unavailable(f"the STR is unavailable: {failure}") from None
        if not answer.settled:
            cause = "not enough funds" if answer.situation == LPI_NO_FUNDS else "refused"
            return facts.LiquidityRefused(reason=f"{cause} (SitLancSTR {answer.situation})")
        return facts.LiquidityMoved(
            direction=asked.direction,
            amount_cents=asked.amount_cents,
            rail_reference=answer.str_number,
            scheme_time=answer.time,
        )
