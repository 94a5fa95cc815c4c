"""Calls to the `batch_` methods. Half leave their items' request ids to the client."""

from collections.abc import Callable
from functools import partial

from lastro_dev.chaos import ledger_calls, rail_calls
from lastro_dev.chaos.clients import Clients
from lastro_dev.chaos.history import Batch, Call

_MAX_ITEMS = 8
# What makes an item, and the method that takes a list of them.
_LEDGER: dict[Callable[[Clients], Call], str] = {
    ledger_calls.deposit: "accounts.batch_deposit",
    ledger_calls.withdraw: "accounts.batch_withdraw",
    ledger_calls.transfer: "accounts.batch_transfer",
    ledger_calls.place_hold: "accounts.batch_place_holds",
}
_RAILS: dict[Callable[[Clients], Call], str] = {
    rail_calls.send_pix: "payments.batch_send_pix",
    rail_calls.pay_boleto: "payments.batch_pay_boleto",
}


def batches(clients: Clients) -> list[Batch]:
    """Those of one burst."""
    return [_batch(clients, methods) for methods in (_LEDGER, _LEDGER, _LEDGER, _RAILS)]


def _batch(clients: Clients, methods: dict[Callable[[Clients], Call], str]) -> Batch:
    rng = clients.rng
    make_item = rng.choice(list(methods))
    items = [make_item(clients) for _ in range(rng.randint(2, _MAX_ITEMS))]
    person, with_ids = items[0].person, rng.random() < 0.5
    for item in items:
        item.person, item.batched = person, True
        item.fields["description"] = item.request_id
        if not with_ids:
            del item.fields["request_id"]
    requests = [dict(item.fields) for item in items]
    retry = clients.will_retry()
    send = partial(
        clients.call_bank, methods[make_item], person, {"requests": requests}, retry=retry
    )
    return Batch(methods[make_item], items, send)
