"""Cards as a merchant sees them: every message goes through the sandbox's network, over TCP."""

import asyncio
import secrets
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from itertools import count

import iso8583
from iso8583.specs import default_ascii

from lastro.bank import Bank
from lastro_dev.stack.stack import Stack
from lastro_rails.iso8583 import Kind, Request, Response, read_frames
from lastro_runtime.addresses import split_address
from lastro_sandbox.cards.control import CardControl, CardDetails, Sale
from tests.support import balance, open_account

BYTES_AS_TEXT = {name: each | {"data_enc": "latin-1"} for name, each in default_ascii.items()}


@dataclass
class World:
    stack: Stack
    bank: Bank
    network: CardControl

    async def card(self, cents=1000_00, limits=None, **account):
        account_id = await open_account(self.bank, cents, **account)
        issued = await self.bank.cards.issue_card(account_id=account_id, limits=limits)
        return await self.take(account_id, issued.card_token)

    async def take(self, account_id, token):
        details = CardDetails.of(await self.bank.cards.reveal_card(card_token=token))
        return HeldCard(self, account_id, token, details)

    @asynccontextmanager
    async def stalled(self, store, table):
        """While this lasts, the table can be read and not written. Yields a count of waiters."""
        async with self.stack.superuser(store) as db, db.transaction():
            await db.execute(f"LOCK {table} IN EXCLUSIVE MODE")
            query = (
                "SELECT count(*) FROM pg_locks WHERE relation = $1::text::regclass AND NOT granted"
            )
            yield lambda: db.fetchval(query, table)

    @property
    def gateways(self):
        return self.stack.plan.addresses["card_gateway"].split(",")


@dataclass
class HeldCard:
    world: World
    account_id: str
    token: str
    details: CardDetails

    def purchase(self):
        return Purchase(self)

    async def buy(self, cents, **fields):
        (receipt,) = await self.world.network.purchase(Sale(self.details, cents, **fields))
        return receipt

    async def balance(self):
        """Posted and held, once the ledger has reacted to everything."""
        await self.world.stack.caught_up()
        return await balance(self.world.bank, self.account_id)

    async def entries(self):
        """After the first deposit."""
        await self.world.stack.caught_up()
        listed = self.world.bank.accounts.iter_entries(account_id=self.account_id)
        return [entry async for entry in listed][1:]


class Purchase:
    """Each method sends one message, and returns its response code."""

    def __init__(self, card):
        self.card = card
        self.reference = secrets.token_hex(6).upper()
        self._traces = count(1)

    def message(self, kind, cents=0, **fields):
        return Request(
            **{
                "kind": kind,
                "trace_number": f"{next(self._traces):06}",
                "retrieval_reference": self.reference,
                "number": self.card.details.number,
                "amount_cents": cents,
                "merchant_name": "Padaria São João",
            }
            | fields
        )

    async def send(self, message):
        return (await self.card.world.network.send(message)).code

    async def authorize(self, cents, **fields):
        return await self.send(self.message(Kind.AUTHORIZATION, cents, **fields))

    async def capture(self, cents, **fields):
        return await self.send(self.message(Kind.CAPTURE, cents, **fields))

    async def refund(self, cents):
        return await self.send(self.message(Kind.REFUND, cents))

    async def reverse(self, original="000001", remaining_cents=0):
        fields = {"original_trace_number": original, "remaining_cents": remaining_cents}
        return await self.send(self.message(Kind.REVERSAL, **fields))

    def elements(self, cents=0, **changes):
        """Of an authorization, for the library alone to write. `e49=""` leaves element 49 out."""
        elements = {"t": "0100", "2": self.card.details.number, "3": "000000", "4": f"{cents:012}"}
        elements |= {"11": f"{next(self._traces):06}", "37": self.reference, "49": "986"}
        elements |= {name.removeprefix("e"): value for name, value in changes.items()}
        return {name: value for name, value in elements.items() if value}

    async def spell(self, cents=0, **changes):
        """Sends a message that the sandbox would not write."""
        (answer,) = await exchange(self.card.world.gateways[0], self.elements(cents, **changes))
        return answer["39"]

    async def read(self):
        cards = self.card.world.bank.cards
        found = await cards.get_purchase(
            card_token=self.card.token, purchase_reference=self.reference
        )
        return found.purchase

    async def flags(self):
        return [step.flag for step in (await self.read()).steps if step.flag]


async def converse(address, *frames, tls=None):
    """Straight to a gateway. Returns what it answers before it hangs up."""
    reader, writer = await asyncio.open_connection(*split_address(address), ssl=tls)
    with closing(writer):
        writer.write(b"".join(frames))
        return [Response.decode(message) async for message in read_frames(reader)]


async def exchange(address, *messages):
    """Elements or bytes, straight to a gateway. Returns the elements of each answer."""
    reader, writer = await asyncio.open_connection(*split_address(address))
    with closing(writer):
        for each in messages:
            body = each if isinstance(each, bytes) else iso8583.encode(each, BYTES_AS_TEXT)[0]
            writer.write(len(body).to_bytes(2) + body)
        writer.write_eof()
        return [iso8583.decode(answer, BYTES_AS_TEXT)[0] async for answer in read_frames(reader)]
