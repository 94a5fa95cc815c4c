"""Other releases than this one, each as a change that is applied inside a process as it starts."""

import asyncio
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from lastro.facts.catalog import Catalog
from lastro.payments import events as on
from lastro.payments import ledger_actions as ledger
from lastro.payments import states

ROOT = Path(__file__).parents[2]

PAID, UNDER_INQUIRY = 100, 101
CREDIT_NEXT_DAY = 100
"""Two payment states and a ledger action that this release does not have."""


async def upgrade(stack, release, *names):
    """Starts these processes again, as `release`. None is this one."""

    async def restart(name):
        await stack.stop(name)
        child = stack.children[name]
        *python, code = child.command
        child.command = [*python, _as_release(release, code.splitlines()[-1])]
        child.env["PYTHONPATH"] = str(ROOT)
        await stack.start(name)

    await asyncio.gather(*map(restart, names))


async def run(stack, release, code):
    """What a program of `release` prints."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _as_release(release, code)),
        env=os.environ | {"LASTRO_HOME": str(stack.home.path), "PYTHONPATH": str(ROOT)},
        stdout=asyncio.subprocess.PIPE,
    )
    printed, _ = await process.communicate()
    assert process.returncode == 0
    return printed.decode()


def _as_release(release, code):
    if release is None:
        return code
    return f"from {__name__} import {release.__name__}; {release.__name__}()\n{code}"


def payments_without_ledger_actions():
    """Stores transitions as they were stored before they said what the ledger must do."""
    from lastro.payments.v1.facts_pb2 import PaymentTransitioned
    from lastro_payments.domain import transitions

    def older_fact(*, ledger_action, outcome, may_hold, **fields):
        return PaymentTransitioned(**fields)

    transitions.facts = SimpleNamespace(PaymentTransitioned=older_fact)


def payments_with_new_states():
    """A payment out is in doubt as UNDER_INQUIRY, and succeeds as PAID instead of SETTLED."""
    from lastro_payments.domain.lifecycle import OUTBOUND

    states._NAMES.update({PAID: "PAID", UNDER_INQUIRY: "UNDER_INQUIRY"})
    states.SUCCEEDED_STATES.add(PAID)
    _set_row(OUTBOUND, states.SENT, on.SETTLEMENT_REPORTED, PAID, ledger.CAPTURE)
    _set_row(OUTBOUND, states.SENT, on.VERDICT_OVERDUE, UNDER_INQUIRY, ledger.NONE)
    _set_row(OUTBOUND, UNDER_INQUIRY, on.SETTLEMENT_PROVED, PAID, ledger.CAPTURE)


def payments_with_a_new_action():
    from lastro_payments.domain.lifecycle import INBOUND

    _set_row(INBOUND, states.ACCEPTED, on.SETTLEMENT_REPORTED, states.SETTLED, CREDIT_NEXT_DAY)


def ledger_with_the_new_action():
    from lastro.payments.v1.facts_pb2 import PaymentTransitioned
    from lastro_accounts.reactions.payments import REACTIONS

    react = REACTIONS[PaymentTransitioned]

    def react_to_it_too(record, fact):
        if fact.ledger_action == CREDIT_NEXT_DAY:
            fact.ledger_action = ledger.CREDIT
        return react(record, fact)

    REACTIONS[PaymentTransitioned] = react_to_it_too


def _set_row(lifecycle, state, event, next_state, action):
    lifecycle.table[state, event] = next_state
    lifecycle._ledger_actions[state, event] = action


def with_successors():
    """Has a V2 of each fact on the way from an incoming Pix to its credit, and of a deposit."""
    from lastro.accounts.catalog import ACCOUNTS
    from lastro.accounts.v1 import facts_pb2 as ledger_facts
    from lastro.payments.catalog import PAYMENTS
    from lastro.payments.v1 import facts_pb2 as payments_facts

    _add_successors(PAYMENTS, payments_facts, ["PaymentTransitioned"])
    _add_successors(ACCOUNTS, ledger_facts, ["Settled", "Deposited"])


def _add_successors(catalog, module, names):
    types = {name: getattr(module, name) for name in module.DESCRIPTOR.message_types_by_name}
    upcasters = {}
    for name in names:
        successor = types[f"{name}V2"] = _define_successor(types[name])
        upcasters[types[name]] = _upcaster_to(successor)
        setattr(module, name, successor)  # As if all the code had been changed to name it.
    descriptor = SimpleNamespace(package=module.DESCRIPTOR.package, message_types_by_name=types)
    Catalog.__init__(
        catalog, catalog.service, SimpleNamespace(DESCRIPTOR=descriptor, **types), upcasters
    )


def _define_successor(kind):
    """The same fields under other numbers, so that either one parsed as the other is empty."""
    old = kind.DESCRIPTOR
    file = descriptor_pb2.FileDescriptorProto(
        name=f"{old.full_name}V2.proto",
        package=old.file.package,
        syntax="proto3",
        dependency=[old.file.name, *(each.name for each in old.file.dependencies)],
    )
    message = file.message_type.add()
    old.CopyToProto(message)
    message.name += "V2"
    for field in message.field:
        field.number += 1000
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name[message.name])


def _upcaster_to(successor):
    return lambda old: successor(**{field.name: value for field, value in old.ListFields()})
