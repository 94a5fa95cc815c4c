"""What the clearing house sends back. Each is committed first, and acknowledged afterwards."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from lastro.ids import derive_id
from lastro.payments.v1.resources_pb2 import DIRECTION_OUT, RAIL_BOLETO
from lastro_payments.adapters.boleto.clearing import Clearing
from lastro_payments.domain.boleto import boletos
from lastro_payments.domain.boleto.boletos import BoletoReturn
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.store.payment_log import PaymentLog, internal_command
from lastro_payments.store.payments import PaymentQueries

_POLL_SECONDS = 0.5


async def collect(
    clearing: Clearing, payment_log: PaymentLog, payments: PaymentQueries, rules: PaymentRules
) -> NoReturn:
    committed: Sequence[BoletoReturn] = ()
    while True:
        returned = await clearing.sent_back(acknowledged=committed)
        refs = await payments.by_reference({each.original_reference for each in returned})
        ids = [ref.payment_id for ref in refs.values() if ref.direction == DIRECTION_OUT]
        found = (await payment_log.read(ids)).values()
        originals = {each.rail_reference: each for each in found if each.rail == RAIL_BOLETO}
        await payment_log.submit(
            [_command(s, originals.get(s.original_reference), rules) for s in returned]
        )
        if not (committed := returned):
            await asyncio.sleep(_POLL_SECONDS)


def _command(sent: BoletoReturn, original: Payment | None, rules: PaymentRules) -> PaymentCommand:
    cause = f"sent-back/{sent.rail_reference}"
    if original is None:
        key, fact = derive_id(cause), boletos.about_nothing(sent)
        return internal_command([key], cause, lambda unit, _: unit.record(key, fact), "clearing")
    keys = [*original.lock_keys, boletos.return_id(original.account_id, sent.rail_reference)]
    return internal_command(
        keys, cause, partial(boletos.take_back, sent=sent, rules=rules), "clearing"
    )
