"""The process that every simulated institution lives in: one clock, one port, one folder."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from lastro.errors import InvalidRequest, LastroError
from lastro_rails.http import mutual_tls
from lastro_rails.unconfirmed import MAX_BODY_BYTES
from lastro_runtime.addresses import require_loopback, split_address
from lastro_runtime.process import Process
from lastro_sandbox.control import JSON, STATEMENT, Answer, Call, Failure, Request, StatementLine
from lastro_sandbox.settings import SandboxSettings
from lastro_sandbox.store import Store

_SHUTDOWN_SECONDS = 0.2


class Sandbox(Process):
    def __init__(self, settings: SandboxSettings) -> None:
        super().__init__("sandbox", settings)
        self.settings = settings
        self.app = web.Application(client_max_size=MAX_BODY_BYTES)
        self.statements: dict[str, Callable[[], Awaitable[list[StatementLine]]]] = {}
        """By counterparty."""
        self.offer(STATEMENT, self._statement)

    async def open_store(self, name: str, schema: str) -> Store:
        self.settings.data_dir.mkdir(parents=True, exist_ok=True)
        store = Store(self.settings.data_dir / f"{name}.sqlite", schema)
        return await self.resources.enter_async_context(store)

    def offer(
        self, call: Call[Request, Answer], handle: Callable[[Request], Awaitable[Answer]]
    ) -> None:
        async def serve(request: web.Request) -> web.Response:
            # A page in a browser can post to loopback, but not with this type.
            if request.content_type != JSON:
                raise web.HTTPUnsupportedMediaType(text=f"send {JSON}")
            try:
                asked = msgspec.json.decode(await request.read() or b"null", type=call.request)
                return _json(await handle(asked))
            except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
                return _json(Failure(InvalidRequest.code, str(error)), 400)
            except LastroError as error:
                return _json(Failure(error.code, error.message), 400)

        self.app.router.add_post(call.path, serve)

    async def start(self) -> None:
        await super().start()
        key_file = self.settings.sandbox_tls_key_file
        authorities_file = self.settings.sandbox_tls_authorities_file
        if key_file and authorities_file:
            tls = mutual_tls(authorities_file, key_file, server=True)
        elif key_file or authorities_file:
            raise ValueError("set LASTRO_SANDBOX_TLS_KEY_FILE and its AUTHORITIES_FILE, or neither")
        else:
            tls = None
            require_loopback(self.settings.listen)
        runner = web.AppRunner(
            self.app,
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=_SHUTDOWN_SECONDS,
        )
        await runner.setup()
        self.resources.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, *split_address(self.settings.listen), ssl_context=tls).start()

    async def _statement(self, counterparty: str) -> list[StatementLine]:
        if counterparty not in self.statements:
            raise InvalidRequest(f"the counterparty is one of: {', '.join(self.statements)}")
        return await self.statements[counterparty]()


def _json(answer: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(answer), status=status, content_type=JSON)
