import pytest

from lastro.accounts.errors import InsufficientFunds
from lastro.accounts.v1.accounts_pb2 import BatchDepositResponse
from lastro.errors import OutcomeUnknown, Unavailable
from lastro.payments.errors import PaymentNotFound
from lastro_dev.chaos.history import Batch, Call

EARLY, POOR = PaymentNotFound(payment_id="p"), InsufficientFunds(available_cents=0)


@pytest.mark.parametrize(
    ("errors", "status", "in_doubt"),
    [
        ([Unavailable()], "refused", False),
        ([OutcomeUnknown(), Unavailable()], "unknown", True),
        ([POOR, OutcomeUnknown()], "refused", False),
        ([EARLY], "refused", False),
        ([EARLY, OutcomeUnknown()], "unknown", True),
        ([OutcomeUnknown(), EARLY], "refused", True),
    ],
)
def test_only_a_refusal_that_is_kept_for_good_ends_a_doubt(errors, status, in_doubt):
    call = Call("payments.return_pix", "r", "a", None, fields={"payment_id": "p"}, errors=errors)
    assert (call.status, call.is_in_doubt) == (status, in_doubt)


def items(count):
    return [Call("accounts.deposit", f"item-{n}", "a", None, batched=True) for n in range(count)]


async def test_items_learn_their_request_ids_from_the_error_of_a_whole_batch():
    async def send():
        error = OutcomeUnknown()
        error.request_ids = ("x", "y")
        raise error

    batch = Batch("accounts.batch_deposit", items(2), send)
    await batch.attempt()
    assert [(item.status, item.fields["request_id"]) for item in batch.items] == [
        ("unknown", "x"),
        ("unknown", "y"),
    ]


async def test_an_item_in_doubt_is_never_sent_again_without_its_request_id():
    async def send():
        return BatchDepositResponse(results=[{"error": OutcomeUnknown().to_status()}])

    (item,) = items(1)
    await Batch("accounts.batch_deposit", [item], send).attempt()
    assert (item.status, item.can_be_repeated) == ("unknown", False)
