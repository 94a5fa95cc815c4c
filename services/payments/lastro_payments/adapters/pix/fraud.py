"""The bank's own fraud check, if it has one."""

import asyncio
from collections.abc import Sequence

import structlog

from lastro.bank import Bank
from lastro.errors import LastroError
from lastro.payments.v1 import fraud_pb2 as pb
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.screening import ScreeningResult

_MAX_ORDERS = 500
_METHOD = pb.DESCRIPTOR.services_by_name["FraudCheckService"].methods_by_name["CheckIncomingPix"]
_FINDINGS = {
    pb.FRAUD_VERDICT_ACCEPT: ScreeningResult(),
    pb.FRAUD_VERDICT_REJECT: ScreeningResult("FRAD"),
    pb.FRAUD_VERDICT_BLOCK: ScreeningResult(precautionary=True),
}
# Silence is no ground for suspicion, so its rejection is AB09: an error at the receiving bank.
_SILENCE = {
    "accept": ScreeningResult(),
    "reject": ScreeningResult("AB09"),
    "block": ScreeningResult(precautionary=True),
}

logger = structlog.get_logger()


class FraudCheck:
    def __init__(self, address: str, seconds: float, silence: str, bank: Bank) -> None:
        self._connection = bank.session.connections.connect("fraud-check", address)
        self._seconds = seconds
        self._silence = _SILENCE[silence]

    async def judge(self, payments: Sequence[Payment]) -> list[ScreeningResult]:
        starts = range(0, len(payments), _MAX_ORDERS)
        calls = (self._ask(payments[start : start + _MAX_ORDERS]) for start in starts)
        return [finding for findings in await asyncio.gather(*calls) for finding in findings]

    async def _ask(self, payments: Sequence[Payment]) -> list[ScreeningResult]:
        request = pb.CheckIncomingPixRequest()
        for each in payments:
            request.orders.add(
                account_id=each.account_id, amount_cents=each.amount_cents, pix=each.pix
            )
        try:
            verdicts = (await self._connection.call(_METHOD, request, (), self._seconds)).verdicts
        except LastroError:
            verdicts = []
        if len(verdicts) != len(payments):
            logger.warning("the fraud check gave no answer", orders=len(payments))
            return [self._silence] * len(payments)
        return [_FINDINGS.get(verdict, self._silence) for verdict in verdicts]

    async def close(self) -> None:
        await self._connection.close()
