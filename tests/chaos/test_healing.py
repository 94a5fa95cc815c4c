"""Healing ends whatever a storm can leave behind."""

from dataclasses import replace

import pytest

from lastro_dev.chaos import fraud_calls
from lastro_dev.chaos.clients import Clients
from lastro_dev.chaos.healing import count_pending_payments, heal
from lastro_dev.chaos.storm import prepare
from lastro_dev.chaos.world import OPTIONS, open_world
from lastro_rails import spi
from lastro_sandbox.pix.control import PayIn
from lastro_sandbox.pix.fraud.control import Contest
from lastro_sandbox.pix.parties import BANK_ISPB
from tests.support import HOLDER, eventually


@pytest.mark.slow
@pytest.mark.timeout(300)
async def test_a_refund_is_paid_though_the_spi_lost_every_return_of_its_pix(tmp_path):
    async with open_world(tmp_path, options=replace(OPTIONS, replicas=1)) as world:
        clients, payments = Clients(world, seed=1), world.bank.payments
        await prepare(clients, bursts=1)
        opened = await world.bank.accounts.open_account(holder=HOLDER)
        payee = spi.Party(BANK_ISPB, opened.branch, opened.number, "CACC", HOLDER.tax_id)
        [end_to_end_id] = await world.outside.spi.pay_in(PayIn(payee, 1_00, return_fate="lost"))

        async def has_settled():
            return (await world.outside.spi.operation(end_to_end_id)).state == "settled"

        await eventually(has_settled)
        await world.outside.fraud.contest(Contest(end_to_end_id, then="refund"))

        async def find_case():
            cases = [case async for case in payments.iter_fraud_cases()]
            return next((case for case in cases if case.rail_reference == end_to_end_id), False)

        async def is_refunding():
            return (await find_case()).paying_payment_id and await count_pending_payments(world)

        case = await eventually(find_case)
        clients.is_calm = True
        await fraud_calls.decide(clients, case).attempt()
        await eventually(is_refunding)

        await heal(clients, doing=lambda _: None)

        assert (await find_case()).refunded_cents == 1_00
