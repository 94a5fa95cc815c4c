"""The `lastro pix` commands about the bank's own dealings with the SPI."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lastro.errors import LastroError, OutcomeUnknown, Refusal
from lastro.payments.v1 import resources_pb2 as pb
from lastro_cli.arguments import Amount, RequestId, connect, enum_value
from lastro_cli.output import emit, plain, table, wants_json

if TYPE_CHECKING:
    from lastro.bank import Bank

_CHANNEL_COLUMNS = "channel", "up", "echo_round_trip", "stream_count", "queued_count", "problem"
_TIMING_COLUMNS = "name", "percentile", "measured", "limit", "within_limit", "sample_count"
_ANSWER_SECONDS = 30

app = typer.Typer()
indirect = typer.Typer(help="Begin or end settling for another institution.")
app.add_typer(indirect, name="indirect")


@app.command()
async def channels() -> None:
    """Show whether each channel takes payments, and what waits on it."""
    async with connect() as bank:
        found = await bank.payments.get_channel_status()
    emit(found, *table(found.channels, *_CHANNEL_COLUMNS, "unsupported_versions"))


@app.command()
async def timing() -> None:
    """Show the last hour's timing indicators against the scheme's limits."""
    async with connect() as bank:
        found = await bank.payments.get_timing_indicators()
    emit(found, *table(found.indicators, *_TIMING_COLUMNS))


@app.command()
async def notices(limit: Annotated[int, typer.Option(min=1, max=1000)] = 100) -> None:
    """List the SPI's notices and the messages set aside, newest first."""
    async with connect() as bank:
        found = (await bank.payments.list_notices(page_size=limit)).notices
    rows = [plain(each) | plain(each.message) for each in found]
    emit({"notices": found}, *table(rows, "record_time", "type", "set_aside", "text", "hash"))


@app.command()
async def participants() -> None:
    """List the banks that the SPI has announced."""
    async with connect() as bank:
        found = [each async for each in bank.payments.iter_participants()]
    emit({"participants": found}, *table(found, "ispb", "name", "direct", "active"))


@app.command()
async def message(digest: Annotated[str, typer.Argument(metavar="HASH")]) -> None:
    """Print a message exactly as it was sent or received. `show --json` has the hashes."""
    async with connect() as bank:
        found = (await bank.payments.get_message(hash=digest)).message
    if wants_json.get():
        emit(found)
    else:
        sys.stdout.buffer.write(found.content)


@app.command()
async def liquidity(
    direction: Annotated[str, typer.Argument(help="top-up or withdrawal.")],
    amount: Amount,
    request_id: RequestId = "",
) -> None:
    """Move money between the reserve account and the Conta PI."""
    way = enum_value(pb.LiquidityDirection, "LIQUIDITY_DIRECTION_", direction)
    async with connect() as bank:
        begun = await bank.payments.move_liquidity(
            request_id=request_id, direction=way, amount_cents=amount
        )
        await _await_answer(bank, begun.operation_id, request_id)


@indirect.command()
async def register(cnpj: str, request_id: RequestId = "") -> None:
    """Ask to settle for an institution (reda.014)."""
    async with connect() as bank:
        begun = await bank.payments.register_indirect_participant(
            request_id=request_id, tax_id=cnpj
        )
        await _await_answer(bank, begun.operation_id, request_id)


@indirect.command()
async def remove(ispb: str, request_id: RequestId = "") -> None:
    """Stop settling for an institution (reda.031)."""
    async with connect() as bank:
        begun = await bank.payments.remove_indirect_participant(request_id=request_id, ispb=ispb)
        await _await_answer(bank, begun.operation_id, request_id)


async def _await_answer(bank: "Bank", operation_id: str, request_id: str) -> None:
    clock = asyncio.get_running_loop().time
    deadline = clock() + _ANSWER_SECONDS
    while clock() < deadline:
        try:
            operation = await bank.payments.get_operation(operation_id=operation_id)
        except LastroError:  # It was accepted, and may yet take effect.
            break
        if operation.outcome == pb.OUTCOME_FAILED:
            raise Refusal(f"the central bank refused: {operation.reason}")
        if operation.outcome == pb.OUTCOME_SUCCEEDED or operation.reason:
            return emit({"operation_id": operation_id, **plain(operation)})
        await asyncio.sleep(0.05)
    raise OutcomeUnknown("the central bank has not answered yet", request_id=request_id)
