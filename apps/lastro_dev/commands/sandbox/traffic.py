import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from random import Random
from typing import Annotated

import typer

from lastro_cli.arguments import connect
from lastro_cli.meter import Meter
from lastro_cli.output import emit, tell
from lastro_dev.commands.sandbox.address import sandbox_url

_OUTCOMES = ("pix_out", "pix_in", "returns", "purchases", "boletos", "refused", "unanswered")
_MAX_IN_FLIGHT = 200

app = typer.Typer()


@app.command()
async def traffic(
    rate: Annotated[int, typer.Option(min=1, max=200, help="Operations a second.")] = 5,
    seconds: Annotated[int, typer.Option(min=0, help="How long. Zero runs until Ctrl-C.")] = 0,
    seed: Annotated[int | None, typer.Option(help="Repeats the same choices.")] = None,
) -> None:
    """Keep Pix, purchases and boletos flowing, some of them failing, to watch in the console."""
    from lastro_cli.progress import catch_up_briefly
    from lastro_dev.traffic.customers import open_customers
    from lastro_dev.traffic.mix import Mix
    from lastro_sandbox.boleto.control import BoletoControl
    from lastro_sandbox.cards.control import CardControl
    from lastro_sandbox.pix.control import PixControl

    url = sandbox_url()
    async with (
        connect() as bank,
        PixControl(url) as spi,
        CardControl(url) as network,
        BoletoControl(url) as clearing,
    ):
        customers = await open_customers(bank)
        await catch_up_briefly(bank, "payments")
        mix = Mix(bank, (spi, network, clearing), customers, Random(seed))
        tell(f"The customers are ext:traffic-1 to ext:traffic-{len(customers)}. Ctrl-C stops them.")
        await _run_at_rate(mix.act, rate, rate * seconds)
    emit({"customers": len(customers)} | {name: mix.counts[name] for name in _OUTCOMES})


async def _run_at_rate(act: Callable[[], Awaitable[None]], rate: int, total: int) -> None:
    """`rate` a second, until `total` are done or a signal comes. A slow bank lowers the rate."""
    loop = asyncio.get_running_loop()
    told_to_stop = asyncio.Event()
    in_flight = asyncio.Semaphore(_MAX_IN_FLIGHT)
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, told_to_stop.set)

    async def one() -> None:
        try:
            await act()
        finally:
            in_flight.release()

    due = loop.time()
    with Meter("Operations", total) as meter:
        async with asyncio.TaskGroup() as running:
            for _ in range(total) if total else count():
                await in_flight.acquire()
                running.create_task(one())
                meter.advance()
                due = max(due + 1 / rate, loop.time() - 1)
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(due):
                        await told_to_stop.wait()
                if told_to_stop.is_set():
                    break
