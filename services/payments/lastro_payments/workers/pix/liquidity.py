"""Carries out requests to move money between the reserve account and the Conta PI."""

from collections.abc import Collection

from lastro_payments.adapters.pix.reserves import Reserves
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.store.payment_log import PaymentLog, recording_command


async def move(payment_log: PaymentLog, reserves: Reserves, keys: Collection[str]) -> None:
    for key, operation in (await payment_log.store.read_states(keys)).items():
        if isinstance(operation, SpiOperation) and operation.movement and operation.pending:
            answer = await reserves.move(key, operation.movement, operation.create_time)
            await payment_log.submit([recording_command(key, "str", answer, caller="str")])
