"""A customer who pays BR Codes."""

from validate_docbr import CPF

from lastro.type.v1.party_pb2 import Party
from lastro_rails import brcode


class Payer:
    """Its calls are on behalf of its holder."""

    def __init__(self, pix, account_id, tax_id):
        self.pix, self.account_id = pix, account_id
        self.api = pix.bank.with_options(person=tax_id).payments

    async def preview(self, code, **fields):
        found = await self.api.resolve_br_code(account_id=self.account_id, br_code=code, **fields)
        return found.preview

    def send(self, what, **fields):
        """A code, or a preview."""
        to = {"br_code": what} if isinstance(what, str) else {"end_to_end_id": what.end_to_end_id}
        return self.api.send_pix(account_id=self.account_id, **to, **fields)

    async def pay(self, what, **fields):
        return await self.pix.ends((await self.send(what, **fields)).payment_id)

    async def spent_cents(self):
        posted_cents, held_cents = await self.pix.balance(self.account_id)
        assert not held_cents
        return 10_000_00 - posted_cents


async def open_payer(pix, tax_id=None):
    tax_id = tax_id or CPF().generate()
    account_id = await pix.account(10_000_00, holder=Party(name="Ana Lima", tax_id=tax_id))
    return Payer(pix, account_id, tax_id)


def static(**fields):
    return brcode.encode(
        brcode.BrCode(**{"key": "ok@sandbox.test", "name": "A", "city": "B"} | fields)
    )
