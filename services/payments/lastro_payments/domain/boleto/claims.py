"""A payment claims its boleto, so that no other can pay it until that one fails or is sent back.

A credit card's bill keeps one barcode, so it is paid many times, and only an accidental repeat is
refused. Its claim is on the barcode and the amount together, and also lapses soon after its
payment settles.

A claim is a fact in the payer's partition. Its key differs between payers only in the last
character, which is the partition. The rest of the key is the claim's name, which all payers share.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from lastro.ids import derive_id
from lastro.money import format_reais
from lastro.payments import states
from lastro.payments.errors import BoletoAlreadyPaid
from lastro.payments.v1.resources_pb2 import OUTCOME_FAILED, OUTCOME_PENDING

_REPEAT_MINUTES = 10


class Claimant(NamedTuple):
    """The payment that last took a claim."""

    state: states.State
    state_time: datetime
    amount_cents: int


def name_of(claim_key: str) -> str:
    return claim_key[:-1]


class WantedClaim(NamedTuple):
    """What a new payment must take."""

    account_id: str
    barcode: str
    amount_cents: int
    is_card_bill: bool

    @property
    def key(self) -> str:
        if self.is_card_bill:
            amount = str(self.amount_cents)
            return derive_id("card bill", self.barcode, amount, beside=self.account_id)
        return self._barcode_key

    @property
    def rival_names(self) -> set[str]:
        """The claims that can stand in its way. Older logs claim a card bill by its barcode."""
        return {name_of(self.key), name_of(self._barcode_key)}

    def require_free(self, claimants: Sequence[Claimant], now: datetime) -> None:
        if self.is_card_bill:
            if any(self._is_repeat_of(claimant, now) for claimant in claimants):
                raise BoletoAlreadyPaid(
                    f"{format_reais(self.amount_cents)} of this bill is being paid, or just was; "
                    f"the same amount can be paid again {_REPEAT_MINUTES} minutes after it "
                    "settles"
                )
        elif not all(_was_undone(claimant) for claimant in claimants):
            raise BoletoAlreadyPaid

    @property
    def _barcode_key(self) -> str:
        return derive_id("barcode", self.barcode, beside=self.account_id)

    def _is_repeat_of(self, earlier: Claimant, now: datetime) -> bool:
        if earlier.amount_cents != self.amount_cents:
            return False
        if earlier.state == states.SETTLED:
            return now < earlier.state_time + timedelta(minutes=_REPEAT_MINUTES)
        return states.outcome_of(earlier.state) == OUTCOME_PENDING


def _was_undone(claimant: Claimant) -> bool:
    return claimant.state == states.RETURNED or states.outcome_of(claimant.state) == OUTCOME_FAILED
