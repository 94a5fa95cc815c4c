"""The sandbox alone, as a process, and a bare participant that talks to it."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

from lastro_dev.stack.child import Child
from lastro_dev.stack.home import Home
from lastro_rails import spi
from lastro_rails.certificates import CertificateStore, Signer
from lastro_rails.icom import IcomClient
from lastro_runtime.clock import Clock, shift_clock
from lastro_sandbox.pix.control import PixControl
from lastro_sandbox.pix.keys import Keys
from lastro_sandbox.pix.parties import BANK_ISPB, account_of

SECOND_ISPB = "99999003"
CUSTOMER = spi.Party(BANK_ISPB, "0001", "123455", "CACC", "52998224725", "Test Holder")


class World:
    def __init__(self, folder, **env):
        self.home = Home(folder)
        self.keys = Keys(folder / "keys").ensure().ensure(SECOND_ISPB)
        self.clock_file = folder / "clock"
        self.advance(timedelta())
        self.now = Clock(self.clock_file).now
        address = self.home.address("sandbox")
        self.url = f"http://{address}"
        settings = {
            "LISTEN": address,
            "DATA_DIR": folder / "data",
            "SPI_KEYS_DIR": self.keys.folder,
            "CLOCK_FILE": self.clock_file,
            "SPI_RATE_LIMITED": False,
        }
        variables = {f"LASTRO_{name}": str(value) for name, value in (settings | env).items()}
        command = [sys.executable, "-m", "lastro_sandbox.main"]
        log_file = self.home.log_file("sandbox")
        self.process = Child("sandbox", command, address, log_file, os.environ | variables)

    def advance(self, by):
        shift_clock(self.clock_file, by)

    async def start(self):
        self.process.spawn()
        await self.process.ready()

    @asynccontextmanager
    async def running(self):
        try:
            await self.start()
            async with PixControl(self.url) as self.control:
                yield self
        finally:
            await self.process.stop()
            self.home.release_addresses()
        assert "Traceback" not in self.process.log_file.read_text()


class Participant(AsyncExitStack):
    """Every message that it writes or reads goes through `check`."""

    def __init__(self, world, ispb=BANK_ISPB, channel="", check=lambda raw: None):
        super().__init__()
        self.ispb, self.now, self.check = ispb, world.now, check
        self.signer = Signer(world.keys.key_file(ispb))
        self.certificates = CertificateStore(world.keys.trusted)
        self.icom = IcomClient(world.url + channel, ispb)
        self.stream = self.icom.stream()
        self._read = []
        self.push_async_callback(self.icom.close)
        self.push_async_callback(self.stream.close)

    def write(self, body, header=None):
        raw = spi.write(body, header or spi.Header.new(self.ispb, self.now()), self.signer)
        self.check(raw)
        return raw

    async def send(self, body):
        header = spi.Header.new(self.ispb, self.now())
        await self.icom.send([self.write(body, header)])
        return header.message_id

    async def receive(self):
        async with asyncio.timeout(60):
            while not self._read:
                self._read += await self.stream.read()
        raw = self._read.pop(0).raw
        self.check(raw)
        return spi.read(raw, self.certificates, self.now()).body

    async def ask(self, body):
        await self.send(body)
        return await self.receive()

    async def drain(self):
        """Everything that was waiting, which is what comes before the answer to an echo."""
        marker, bodies = spi.new_message_id(self.ispb), []
        await self.send(spi.EchoRequest(marker))
        while (body := await self.receive()) != spi.EchoReply(marker):
            bodies.append(body)
        return bodies

    async def verdicts(self):
        return [(s.code, s.reason) for report in await self.drain() for s in report.statuses]

    def transfer(self, fate="ok", cents=1000, **fields):
        usual = {
            "end_to_end_id": spi.new_end_to_end_id(self.ispb, self.now()),
            "accept_time": self.now(),
            "debtor": CUSTOMER,
            "creditor": account_of(fate),
        }
        return spi.Transfer(amount_cents=cents, **usual | fields)

    async def pay(self, fate="ok", cents=1000, **fields):
        transfer = self.transfer(fate, cents, **fields)
        await self.send(spi.PaymentOrder([transfer]))
        return transfer

    async def answer(self, operation_id, code=spi.ACCEPTED, reason="", end_to_end_id=""):
        status = spi.Status(operation_id, end_to_end_id or operation_id, code, reason)
        await self.send(spi.StatusReport([status]))
