"""Payments on every rail, through the sandbox, in the proportions of a bank's lunchtime."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from lastro.payments import states
from lastro.payments.v1 import resources_pb2 as pb
from lastro.type.v1.party_pb2 import Party
from lastro_cli.output import tell
from lastro_dev.bench.customers import Customers
from lastro_dev.bench.rig import Rig, verify
from lastro_rails import spi
from lastro_rails.iso8583 import Code
from lastro_sandbox.boleto.control import BoletoControl, Issue
from lastro_sandbox.cards.control import CardControl, CardDetails, Sale
from lastro_sandbox.pix.control import PayIn, PixControl
from lastro_sandbox.pix.parties import BANK_ISPB, account_of

NO_TOKEN_BUCKET = {
    "LASTRO_SPI_RATE_LIMITED": "false",
    "LASTRO_PRIMARY_BUCKET_SIZE": "1000000",
    "LASTRO_PRIMARY_BUCKET_REFILL": "1000000",
}
# At full load everything waits in line for seconds, and must not be given up as late.
FULL_LOAD_ENV = NO_TOKEN_BUCKET | {
    "LASTRO_AUTHORIZATION_TIMEOUT_SECONDS": "10",
    "LASTRO_PRIMARY_SEND_SECONDS": "38",
    "LASTRO_PRIMARY_VERDICT_SECONDS": "38",
    "LASTRO_BOLETO_VERDICT_SECONDS": "60",
}
_MAX_TRIES_PER_PURCHASE = 5
_MAX_CARDS = 1000
_CARDS_ISSUED_AT_ONCE = 32
_POLL_SECONDS = 0.2
_OTHER_BANKS_ACCOUNT = account_of("ok")
_PAYEE = pb.BankAccount(
    ispb=_OTHER_BANKS_ACCOUNT.ispb,
    branch=_OTHER_BANKS_ACCOUNT.branch,
    number=_OTHER_BANKS_ACCOUNT.number,
    holder=Party(tax_id=_OTHER_BANKS_ACCOUNT.tax_id),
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
    """Of Pix and boletos so far. Purchases are not in payments' log."""
    late_purchase_count: int = 0
    """Declined because the bank took too long. Each was made again, and counts as one payment."""

    async def round(self, size: int) -> None:
        """35% Pix out, 35% Pix in, 20% cards and 10% boleto. `size` is a multiple of 20."""
        pix_each_way, purchases, boletos = size * 35 // 100, size * 20 // 100, size * 10 // 100
        await asyncio.gather(
            self._send_pix(pix_each_way),
            self._receive_pix(pix_each_way),
            self._buy_with_cards(purchases),
            self._pay_boletos(boletos),
        )
        self.payment_count += 2 * pix_each_way + boletos

    async def drain(self) -> None:
        """Until every payment has reached its final state, which must be a success."""
        while True:
            groups = (await self.rig.bank.payments.summarize_payments()).groups
            verify(
                all(each.state != states.REJECTED for each in groups),
                "no payment is rejected: if the bank is overloaded, try fewer --callers",
            )
            done = (each.count for each in groups if states.is_at_rest(each.direction, each.state))
            if sum(done) == self.payment_count:
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _expect_debit(self, account_id: str) -> int:
        """Returns the amount, which it chooses."""
        cents = self.customers.random.randint(1, 1000)
        self.customers.expected_cents[account_id] -= cents
        return cents

    def _expect_credit(self, account_id: str) -> int:
        cents = self.customers.random.randint(1, 1000)
        self.customers.expected_cents[account_id] += cents
        return cents

    def _pick_accounts(self, number: int) -> list[str]:
        return self.customers.random.choices(self.customers.ids, k=number)

    async def _send_pix(self, number: int) -> None:
        """A call for each customer, as an app's backend makes them. The client merges them."""
        calls = (
            self.customers.bank_for(payer).payments.send_pix(
                account_id=payer, amount_cents=self._expect_debit(payer), bank_account=_PAYEE
            )
            for payer in self._pick_accounts(number)
        )
        sent = await asyncio.gather(*calls)
        await self._wait_for_outcome(sent[-1].payment_id)

    async def _receive_pix(self, number: int) -> None:
        def order_for(account_id: str) -> PayIn:
            account_number = self.customers.numbers[account_id]
            tax_id = self.customers.holders[account_id]
            payee = spi.Party(BANK_ISPB, "0001", account_number, "CACC", tax_id)
            return PayIn(payee, self._expect_credit(account_id))

        await self.spi.pay_in(*map(order_for, self._pick_accounts(number)))

    async def _buy_with_cards(self, number: int) -> None:
        buyers = self.customers.random.choices(self.cards, k=number)
        sales = [Sale(card, self._expect_debit(account_id)) for account_id, card in buyers]
        for _ in range(_MAX_TRIES_PER_PURCHASE):
            receipts = zip(sales, await self.network.purchase(*sales), strict=True)
            declined = [
                (sale, each.response_code) for sale, each in receipts if not each.captured_cents
            ]
            if not declined:
                return
            codes = {code for _, code in declined}
            verify(codes == {Code.ISSUER_UNAVAILABLE}, f"no purchase is declined, but got {codes}")
            self.late_purchase_count += len(declined)
            sales = [sale for sale, _ in declined]
        verify(False, "each purchase is approved in time at last: try fewer --callers")

    async def _pay_boletos(self, number: int) -> None:
        payers = self._pick_accounts(number)
        lines = await self.clearing.issue(*(Issue(self._expect_debit(payer)) for payer in payers))
        calls = (
            self.customers.bank_for(payer).payments.pay_boleto(account_id=payer, line=line)
            for payer, line in zip(payers, lines, strict=True)
        )
        paid = await asyncio.gather(*calls)
        await self._wait_for_outcome(paid[-1].payment_id)

    async def _wait_for_outcome(self, payment_id: str) -> None:
        """A round waits for its last payment, so that no more is offered than gets done."""
        async for _ in self.rig.bank.payments.watch_payment(payment_id=payment_id):
            pass


@asynccontextmanager
async def open_traffic(rig: Rig) -> AsyncIterator[Traffic]:
    """On leaving, verifies every balance."""
    customers = await Customers.open(rig)
    cards = await _issue_cards(customers)
    url = f"http://{rig.stack.plan.addresses['sandbox']}"
    async with PixControl(url) as pix, CardControl(url) as network, BoletoControl(url) as clearing:
        traffic = Traffic(rig, customers, pix, network, clearing, cards)
        await asyncio.gather(*(traffic.round(20) for _ in range(8)))  # Opens the connections.
        await traffic.drain()
        yield traffic
    await rig.stack.caught_up()
    await customers.verify_balances()


async def _issue_cards(customers: Customers) -> list[tuple[str, CardDetails]]:
    slots = asyncio.Semaphore(_CARDS_ISSUED_AT_ONCE)

    async def issue(account_id: str) -> tuple[str, CardDetails]:
        cards = customers.bank_for(account_id).with_options(caller="cardholder").cards
        async with slots:
            issued = await cards.issue_card(account_id=account_id)
            return account_id, CardDetails.of(await cards.reveal_card(card_token=issued.card_token))

    tell("Issuing cards...")
    return await asyncio.gather(*map(issue, customers.ids[:_MAX_CARDS]))
