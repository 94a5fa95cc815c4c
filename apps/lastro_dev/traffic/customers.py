"""Invented customers, and the businesses that they deal with."""

import asyncio
from dataclasses import dataclass

from validate_docbr import CPF

from lastro.bank import Bank
from lastro.type.v1.party_pb2 import Party
from lastro_rails import spi
from lastro_sandbox.cards.control import CardDetails
from lastro_sandbox.pix.parties import BANK_ISPB

FIRST_NAMES = ("Ana", "Bruno", "Carla", "Diego", "Elisa", "Fábio", "Helena", "João")
LAST_NAMES = ("Araújo", "Conceição", "Lima", "Moreira")
BUSINESSES = (
    *("Padaria Pão do Dia", "Mercado Boa Safra", "Farmácia da Praça", "Posto Beira-Rio"),
    *("Livraria da Esquina", "Feira do Bairro", "Oficina Dois Irmãos", "Café do Largo"),
)
BUSINESS_TAX_ID = "11222333000181"
_FLOOR_CENTS = 3000_00


@dataclass(frozen=True)
class Customer:
    account_id: str
    party: spi.Party
    """As other banks name the account."""
    card: CardDetails


async def open_customers(bank: Bank) -> list[Customer]:
    """The same customers on every run, each with a card and some money."""
    names = (f"{first} {last}" for last in LAST_NAMES for first in FIRST_NAMES)
    return await asyncio.gather(*(_customer(bank, *each) for each in enumerate(names, 1)))


async def _customer(bank: Bank, number: int, name: str) -> Customer:
    stem = f"{100_200_300 + 1_001_001 * number}"
    tax_id = next(filter(CPF().validate, (f"{stem}{check:02}" for check in range(100))))
    opened = await bank.accounts.open_account(
        request_id="traffic",
        external_id=f"traffic-{number}",
        holder=Party(name=name, tax_id=tax_id),
    )
    account_id = opened.account_id
    balance = await bank.accounts.get_balance(account_id=account_id, consistent=True)
    if balance.available_cents < _FLOOR_CENTS:
        await bank.accounts.deposit(
            account_id=account_id, amount_cents=_FLOOR_CENTS, description="Depósito"
        )
    issued = await bank.cards.issue_card(request_id="traffic", account_id=account_id)
    card = CardDetails.of(await bank.cards.reveal_card(card_token=issued.card_token))
    party = spi.Party(BANK_ISPB, opened.branch, opened.number, "CACC", tax_id, name)
    return Customer(account_id, party, card)
