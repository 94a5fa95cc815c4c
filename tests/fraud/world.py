"""A bank, and the other banks of its fraud cases, as these tests drive them."""

from contextlib import asynccontextmanager
from datetime import timedelta

from lastro.payments import cases
from lastro_rails.dict_api.fraud import TrackingParameters
from lastro_sandbox.pix.control import Faults
from lastro_sandbox.pix.directory.control import DictControl, DictFaults
from lastro_sandbox.pix.fraud.control import Contest, FraudControl, Receiver
from tests.payments.pix import new_holder
from tests.recovery import bank
from tests.support import eventually

ENV = {
    "LASTRO_FRAUD_POLL_SECONDS": "0.2",
    "LASTRO_REPORT_GATHER_SECONDS": "0",
    "LASTRO_REPORT_POLL_SECONDS": "0.2",
}
ANALYST = "Ana Lyst"
EMPTY_BEFORE_US = {"downstream": True, "first_receiver": Receiver(balance_cents=0)}
ROOT_ONLY = TrackingParameters(max_hops=1, min_amount_cents=1)


def path(steps):
    """The states that a case has been in, in order."""
    names = [cases.name_of_state(step.state) for step in steps]
    return [name for index, name in enumerate(names) if names[index - 1 : index] != [name]]


class World:
    def __init__(self, pix, others, directory):
        self.pix, self.others, self.dict = pix, others, directory
        self.stack, self.api, self.accounts = pix.stack, pix.api, pix.bank.accounts

    async def reset(self):
        """Time passes, which refills the DICT's rate limits: these tests poll far too often."""
        await self.pix.spi.set_faults(Faults())
        await self.dict.set_faults(DictFaults())
        await self.pix.drained()
        self.stack.advance(timedelta(minutes=5))

    def api_of(self, person):
        return self.pix.bank.with_options(person=person).payments

    async def account(self, cents=0, holder=None):
        return await self.pix.account(cents, holder=holder or new_holder())

    async def receives(self, cents=100_00, holder=None):
        """A new account, and the Pix from another bank that is all its money."""
        account = await self.account(holder=holder)
        return account, (await self.pix.credited(account, cents)).rail_reference

    async def sends(self, cents=100_00, holder=None, **fields):
        """A new account, and the Pix that took all its money."""
        account = await self.account(cents, holder)
        reference = await self.pix.send(account, cents, **fields)
        await self.pix.reaches(reference, "SETTLED")
        return account, reference

    async def contested(self, reference, **fields):
        """Another bank's customer contests it. Returns our case, once it is acknowledged."""
        known = {each.case_id for each in await self.cases_about(reference)}
        if not fields.get("downstream"):
            fields["parameters"] = ROOT_ONLY
        view = await self.others.contest(Contest(reference, **fields))

        async def check():
            return [
                each
                for each in await self.cases_about(reference)
                if each.case_id not in known and not each.owed_call and each.root_reference
            ]

        (case,) = await eventually(check, 30)
        assert case.dict_recovery_id == str(view.recovery.id)
        await self.stack.caught_up()
        return case

    async def cases_about(self, reference, *kinds):
        return (await self.api.list_fraud_cases(payment_id=reference, kinds=kinds)).cases

    async def case_about(self, reference, kind):
        async def check():
            return list(await self.cases_about(reference, kind))

        return (await eventually(check, 30))[0]

    async def decide(self, case, agree=True, **fields):
        decision = "FRAUD_DECISION_AGREE" if agree else "FRAUD_DECISION_DISAGREE"
        api = self.api_of(ANALYST)
        return await api.decide_fraud_case(case_id=case.case_id, decision=decision, **fields)

    async def get(self, case):
        return await self.api.get_fraud_case(case_id=case.case_id)

    async def reaches(self, case, state, **fields):
        """The case, once it is in this state, has these fields, and owes the DICT nothing."""

        async def check():
            found = await self.get(case)
            latest, story = found.fraud_case, (path(found.steps), found.fraud_case.problem)
            assert cases.name_of_state(latest.state) == state and not latest.owed_call, story
            assert {name: getattr(latest, name) for name in fields} == fields, story
            return latest

        return await eventually(check, 30)

    async def money(self, account):
        """Cents posted, and cents that blocks ask for, once every fact has had its effect."""
        await self.stack.caught_up()
        balance = await self.accounts.get_balance(account_id=account, consistent=True)
        assert not balance.held_cents
        return balance.posted_cents, balance.blocked_cents

    async def money_becomes(self, account, posted_cents, blocked_cents=0):
        async def check():
            assert await self.money(account) == (posted_cents, blocked_cents)

        await eventually(check, 30)

    async def answer_to(self, case):
        """What the DICT has as our answer to the case's refund request."""
        (refund,) = [
            each for each in await self.others.refunds() if str(each.id) == case.dict_refund_id
        ]
        return refund.answer


@asynccontextmanager
async def running(own_stack, only, env=None, **options):
    async with bank.running(own_stack, only=only, env=ENV | (env or {}), **options) as pix:
        url = f"http://{pix.stack.home.address('sandbox')}"
        async with FraudControl(url) as others, DictControl(url) as directory:
            yield World(pix, others, directory)
