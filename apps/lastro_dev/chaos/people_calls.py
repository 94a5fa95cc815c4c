"""Permissions that come and go, and what customers ask to see."""

from collections.abc import Callable
from typing import Any

from lastro_dev.chaos.clients import Clients, Customer
from lastro_dev.chaos.history import Call
from lastro_dev.chaos.people import spell

_PAGE = {"page_size": 5}
# Each read, and its fields for one account.
_OF_ONE_ACCOUNT: dict[str, Callable[[str], dict[str, Any]]] = {
    "accounts.get_account": lambda account: {"account_id": account},
    "accounts.get_balance": lambda account: {"account_id": account},
    "accounts.list_entries": lambda account: {"account_id": account, **_PAGE},
    "accounts.list_holds": lambda account: {"account_id": account, **_PAGE},
    "payments.list_payments": lambda account: {"filter": {"account_id": account}},
    "cards.list_cards": lambda account: {"account_id": account},
    "cards.list_purchases": lambda account: {"account_id": account, **_PAGE},
    "audit.list_entries": lambda account: {"account_id": account, "reason": "chaos", **_PAGE},
}
_WITHOUT_A_FILTER = ("accounts.list_accounts", "accounts.list_holds", "payments.list_payments")


def grant(clients: Clients) -> Call:
    return _change_permission(clients, "accounts.grant_permission")


def revoke(clients: Clients) -> Call:
    return _change_permission(clients, "accounts.revoke_permission")


def read_account(clients: Clients) -> Call:
    customer, method = clients.customer(), clients.rng.choice(list(_OF_ONE_ACCOUNT))
    person = clients.rng.choice(_readers(clients, customer))
    fields = _OF_ONE_ACCOUNT[method](customer.account_id)
    return clients.read(method, customer.account_id, person, fields)


def read_payment(clients: Clients) -> Call | None:
    if not (paid := clients.recent("payments.send_pix", "payments.pay_boleto")):
        return None
    person = clients.rng.choice(_readers(clients, clients.customer_of(paid.account_id)))
    fields = {"payment_id": paid.answer.payment_id}
    return clients.read("payments.get_payment", paid.account_id, person, fields)


def list_everything(clients: Clients) -> Call:
    person = clients.rng.choice(_readers(clients, clients.customer()))
    return clients.read(clients.rng.choice(_WITHOUT_A_FILTER), "", person, {})


def read_at_rest(clients: Clients) -> list[Call]:
    """Every read by everyone, for when each service has heard of each grant and revocation."""
    calls = []
    for customer in clients.customers:
        account = customer.account_id
        for person in _readers(clients, customer):
            for method, fields in _OF_ONE_ACCOUNT.items():
                calls.append(clients.read(method, account, person, fields(account)))
            calls += [clients.read(method, "", person, {}) for method in _WITHOUT_A_FILTER]
    for call in calls:
        call.at_rest = True
    return calls


def _change_permission(clients: Clients, kind: str) -> Call:
    customer, rng = clients.customer(), clients.rng
    return clients.command(
        kind,
        customer.account_id,
        acting_as=clients.user_of(customer.account_id),
        account_id=customer.account_id,
        person=spell(rng, customer.relative),
        permission=rng.choice(("PERMISSION_DEBIT", "PERMISSION_MANAGE")),
    )


def _readers(clients: Clients, customer: Customer) -> list[str]:
    people = customer.holder, customer.relative, clients.stranger_to(customer)
    return [spell(clients.rng, person) for person in people]


WEIGHTS: dict[Callable[[Clients], Call | None], float] = {
    grant: 2,
    revoke: 3,
    read_account: 5,
    read_payment: 1,
    list_everything: 1,
}
