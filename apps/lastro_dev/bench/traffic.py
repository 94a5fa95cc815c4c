"""Payments on every rail, through the sandbox, in the proportions of a bank's lunchtime."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from lastro.payments import states
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.boleto_pb2 import PayBoletoRequest
from lastro.payments.v1.payments_pb2 import SendPixRequest
from lastro.type.v1.party_pb2 import Party
from lastro_cli.output import tell
from lastro_dev.bench.customers import HOLDER, Customers, succeeded
from lastro_dev.bench.rig import Rig, verify
from lastro_rails import spi
from lastro_sandbox.boleto.control import BoletoControl, Issue
from lastro_sandbox.cards.control import CardControl, CardDetails, Sale
from lastro_sandbox.pix.control import PayIn, PixControl
from lastro_sandbox.pix.parties import BANK_ISPB, account_of

NO_TOKEN_BUCKET = {
    "LASTRO_SPI_RATE_LIMITED": "false",
    "LASTRO_PRIMARY_BUCKET_SIZE": "1000000",
    "LASTRO_PRIMARY_BUCKET_REFILL": "1000000",
}
_MAX_CARDS = 1000
_THEIRS = account_of("ok")
_PAYEE = pb.BankAccount(
    ispb=_THEIRS.ispb,
    branch=_THEIRS.branch,
    number=_THEIRS.number,
    holder=Party(tax_id=_THEIRS.tax_id),
)


@dataclass
class Traffic:
    rig: Rig
    customers: Customers
    spi: PixControl
    network: CardControl
    clearing: BoletoControl
    cards: list[tuple[str, CardDetails]] = field(default_factory=list)
    payment_count: int = 0

    async def round(self, size: int) -> int:
        """35% Pix out, 35% Pix in, 20% cards and 10% boleto. `size` is a multiple of 20."""
        part = size // 20
        rails = self._send(7 * part), self._receive(7 * part), self._buy(4 * part)
        await asyncio.gather(*rails, self._pay_boletos(2 * part))
        self.payment_count += 16 * part
        return size

    async def drain(self) -> None:
        """Until every payment has reached its final state, which must be a success."""
        while True:
            groups = (await self.rig.bank.payments.summarize_payments()).groups
            verify(all(each.state != states.REJECTED for each in groups), "no payment is rejected")
            done = (each.count for each in groups if states.is_at_rest(each.direction, each.state))
            if sum(done) == self.payment_count:
                return
            await asyncio.sleep(0.1)

    def _charge(self, account_id: str, sign: int = -1) -> int:
        cents = self.customers.random.randint(1, 1000)
        self.customers.expected_cents[account_id] += sign * cents
        return cents

    def _pick(self, number: int) -> list[str]:
        return self.customers.random.choices(self.customers.ids, k=number)

    async def _send(self, number: int) -> None:
        requests = [
            SendPixRequest(account_id=each, amount_cents=self._charge(each), bank_account=_PAYEE)
            for each in self._pick(number)
        ]
        answer = await self.rig.bank.payments.batch_send_pix(requests=requests)
        await self._await_end(succeeded(answer.results)[-1].payment_id)

    async def _receive(self, number: int) -> None:
        def ours(account_id: str) -> spi.Party:
            number = self.customers.numbers[account_id]
            return spi.Party(BANK_ISPB, "0001", number, "CACC", HOLDER.tax_id)

        await self.spi.pay_in(*(PayIn(ours(e), self._charge(e, +1)) for e in self._pick(number)))

    async def _buy(self, number: int) -> None:
        buyers = self.customers.random.choices(self.cards, k=number)
        receipts = await self.network.purchase(*(Sale(c, self._charge(a)) for a, c in buyers))
        verify(all(receipt.captured_cents for receipt in receipts), "no purchase is declined")

    async def _pay_boletos(self, number: int) -> None:
        payers = self._pick(number)
        lines = await self.clearing.issue(*(Issue(self._charge(each)) for each in payers))
        requests = [
            PayBoletoRequest(account_id=each, line=line)
            for each, line in zip(payers, lines, strict=True)
        ]
        answer = await self.rig.bank.payments.batch_pay_boleto(requests=requests)
        await self._await_end(succeeded(answer.results)[-1].payment_id)

    async def _await_end(self, payment_id: str) -> None:
        """The last of a batch stands for it, so that no more is offered than gets done."""
        async for _ in self.rig.bank.payments.watch_payment(payment_id=payment_id):
            pass


@asynccontextmanager
async def open_traffic(rig: Rig) -> AsyncIterator[Traffic]:
    url, customers = f"http://{rig.stack.plan.addresses['sandbox']}", await Customers.open(rig)
    cards, slots = rig.bank.with_options(caller="cardholder").cards, asyncio.Semaphore(32)

    async def issue(account_id: str) -> tuple[str, CardDetails]:
        async with slots:
            issued = await cards.issue_card(account_id=account_id)
            return account_id, CardDetails.of(await cards.reveal_card(card_token=issued.card_token))

    tell("Issuing cards...")
    issued = await asyncio.gather(*map(issue, customers.ids[:_MAX_CARDS]))
    async with PixControl(url) as pix, CardControl(url) as network, BoletoControl(url) as clearing:
        traffic = Traffic(rig, customers, pix, network, clearing, issued)
        await asyncio.gather(*(traffic.round(20) for _ in range(8)))  # Opens the connections.
        await traffic.drain()
        yield traffic
    await rig.stack.caught_up()
    await customers.verify_balances()
