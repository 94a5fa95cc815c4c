"""What customers do, how often, and how often it goes wrong."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime, timedelta
from random import Random
from typing import TypeVar

from msgspec.structs import replace

from lastro.bank import Bank
from lastro.errors import Rejected, Transient
from lastro.payments.states import CREDITED
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro.payments.v1.resources_pb2 import RAIL_PIX, BankAccount
from lastro.type.v1.party_pb2 import Party
from lastro_dev.traffic.customers import BUSINESS_TAX_ID, BUSINESSES, Customer
from lastro_rails import spi
from lastro_sandbox.boleto import control as boletos
from lastro_sandbox.cards.control import CardControl, Sale
from lastro_sandbox.cards.fates import Fate
from lastro_sandbox.pix.control import PayIn, PixControl
from lastro_sandbox.pix.parties import account_of

T = TypeVar("T")

# Weights. Far more goes wrong here than in a real bank, so that there is something to see.
_OUTGOING = {"ok": 84, "closed": 4, "blocked": 2, "offline": 2, "ac03": 2, "duplicate": 1}
_OUTGOING |= {"late": 2, "silent": 1, "lost": 1, "timeout": 1}
_INCOMING = {"ok": 93, "aborted": 3, "duplicate": 1, "late": 2, "silent": 1}
_PURCHASES = {Fate.OK: 80, Fate.TIP: 5, Fate.UNCAPTURED: 8, Fate.REVERSED: 4, Fate.SPLIT: 3}
_BOLETOS = {boletos.Fate.OK: 88, boletos.Fate.REFUSED: 6, boletos.Fate.LATE: 3}
_BOLETOS |= {boletos.Fate.RETURNED: 3}
_REASONS = ("Almoço", "Compras da semana", "Conserto", "Presente", "Mensalidade", "Encomenda")
_BEYOND_MEANS_CENTS = 90_000_00


class Mix:
    def __init__(
        self,
        bank: Bank,
        outside: tuple[PixControl, CardControl, boletos.BoletoControl],
        customers: list[Customer],
        random: Random,
    ) -> None:
        self.counts = Counter[str]()
        """By what was done, or else under `refused` or `unanswered`."""
        self._bank, self._customers, self._random = bank, customers, random
        self._spi, self._network, self._clearing = outside
        self._actions: dict[Callable[[Customer], Awaitable[str]], int] = {
            self._pix_out: 33,
            self._pix_in: 30,
            self._purchase: 20,
            self._boleto: 9,
            self._pix_to_neighbour: 4,
            self._scheduled_pix: 2,
            self._return: 2,
        }

    async def act(self) -> None:
        try:
            done = await self._pick(self._actions)(self._random.choice(self._customers))
        except Rejected:
            done = "refused"
        except Transient:
            done = "unanswered"
        self.counts[done] += 1

    async def _pix_out(self, customer: Customer, at: datetime | None = None) -> str:
        # By account and to businesses, so that neither the DICT's nor the night's limit ends it.
        payee = self._business(self._pick(_OUTGOING))
        await self._bank.payments.send_pix(
            account_id=customer.account_id,
            amount_cents=self._cents(60) if self._random.random() > 0.02 else _BEYOND_MEANS_CENTS,
            bank_account=_bank_account(payee),
            description=self._random.choice(_REASONS),
            schedule_time=at,
        )
        return "pix_out"

    async def _scheduled_pix(self, customer: Customer) -> str:
        delay = timedelta(minutes=self._random.randint(2, 10))
        return await self._pix_out(customer, datetime.now(UTC) + delay)

    async def _pix_to_neighbour(self, customer: Customer) -> str:
        payee = self._random.choice([c for c in self._customers if c is not customer]).party
        await self._bank.payments.send_pix(
            account_id=customer.account_id,
            amount_cents=self._cents(25),
            bank_account=_bank_account(payee),
            description="Minha parte",
        )
        return "pix_out"

    async def _pix_in(self, customer: Customer) -> str:
        cents, fate = self._cents(140), self._pick(_INCOMING)
        payer = self._business("ok")
        order = PayIn(customer.party, cents, fate, payer=payer, description="Serviço prestado")
        await self._spi.pay_in(order)
        return "pix_in"

    async def _return(self, customer: Customer) -> str:
        divisor = self._random.choice((1, 2))
        credited = PaymentFilter(account_id=customer.account_id, rail=RAIL_PIX, states=[CREDITED])
        latest = await self._bank.payments.list_payments(filter=credited, page_size=1)
        if not latest.payments:
            return await self._pix_in(customer)
        await self._bank.payments.return_pix(
            payment_id=latest.payments[0].payment_id,
            amount_cents=latest.payments[0].amount_cents // divisor,
        )
        return "returns"

    async def _purchase(self, customer: Customer) -> str:
        merchant = self._random.choice(BUSINESSES)
        sale = Sale(customer.card, self._cents(45), self._pick(_PURCHASES), merchant)
        await self._network.purchase(sale)
        return "purchases"

    async def _boleto(self, customer: Customer) -> str:
        (line,) = await self._clearing.issue(boletos.Issue(self._cents(130), self._pick(_BOLETOS)))
        await self._bank.payments.pay_boleto(account_id=customer.account_id, line=line)
        return "boletos"

    def _business(self, fate: str) -> spi.Party:
        name = self._random.choice(BUSINESSES)
        return replace(account_of(fate), name=name, tax_id=BUSINESS_TAX_ID)

    def _pick(self, weights: Mapping[T, int]) -> T:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _cents(self, median_reais: int) -> int:
        return 100 + round(100 * median_reais * self._random.lognormvariate(0, 0.8))


def _bank_account(party: spi.Party) -> BankAccount:
    holder = Party(name=party.name, tax_id=party.tax_id)
    return BankAccount(ispb=party.ispb, branch=party.branch, number=party.number, holder=holder)
