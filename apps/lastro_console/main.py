"""A read-only web page over the bank's public RPCs."""

from aiohttp import web

from lastro.bank import Bank
from lastro_console.settings import ConsoleSettings
from lastro_console.site import build_site
from lastro_runtime.addresses import require_loopback, split_address
from lastro_runtime.process import Process


def main() -> None:
    settings = ConsoleSettings.load()
    require_loopback(settings.listen, "the console speaks plain HTTP, so put a proxy beside it")

    async def wire(process: Process) -> None:
        bank = Bank(
            caller="console",
            tls_dir=settings.tls_dir,
            timeout_seconds=settings.console_timeout_seconds,
        )
        process.resources.push_async_callback(bank.close)
        # No access log: a search's address can hold a tax id.
        runner = web.AppRunner(
            build_site(bank, process.clock, settings),
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=1,
        )
        await runner.setup()
        process.resources.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, *split_address(settings.listen)).start()

    Process("console", settings).run(wire)
