"""Which payment last claimed a boleto. `boleto/claims.py` has the rules."""

from msgspec import Struct


class Claim(Struct, frozen=True, tag=True):
    payment_id: str
