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
from lastro_payments.store.payment_log import PaymentLog, payment_command, recording_command
from lastro_payments.store.payments import PaymentQueries

_POLL_SECONDS = 0.5


async def collect(
    clearing: Clearing, payment_log: PaymentLog, payments: PaymentQueries, rules: PaymentRules
) -> NoReturn:
    """The clearing house has one list for the bank. Returns are rare, so one replica takes all."""
    committed: Sequence[BoletoReturn] = ()
    while True:
        returns = await clearing.acknowledge_and_fetch_returns(acknowledged=committed)
        refs = await payments.by_reference({each.original_reference for each in returns})
        ids = [ref.payment_id for ref in refs.values() if ref.direction == DIRECTION_OUT]
        found = (await payment_log.read(ids)).values()
        originals = {each.rail_reference: each for each in found if each.rail == RAIL_BOLETO}
        await payment_log.submit(
            [_command(each, originals.get(each.original_reference), rules) for each in returns]
        )
        committed = returns
        if not returns:
            await asyncio.sleep(_POLL_SECONDS)


def _command(
    returned: BoletoReturn, original: Payment | None, rules: PaymentRules
) -> PaymentCommand:
    cause = f"sent-back/{returned.rail_reference}"
    if original is None:
        return recording_command(
            derive_id(cause), cause, boletos.for_unknown_payment(returned), "clearing"
        )
    keys = [*original.lock_keys, boletos.return_id(original.account_id, returned.rail_reference)]
    take_back = partial(boletos.take_back, sent=returned, rules=rules)
    return payment_command(keys, cause, take_back, "clearing")
