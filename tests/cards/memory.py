"""A card whose log is in memory, decided on by the runtime's own unit of work."""

from datetime import UTC, datetime, timedelta
from itertools import count

from lastro.accounts.v1.resources_pb2 import ACCOUNT_STATE_OPEN, Account
from lastro.cards.references import derive_token
from lastro.cards.v1.resources_pb2 import CardLimits, Merchant
from lastro.ids import derive_id, partition_of
from lastro_cards.domain import authorizations, clearing, lifecycle
from lastro_cards.domain.card import CARD_MODEL
from lastro_cards.domain.checks import PresentedDetails
from lastro_cards.domain.purchase import Remainder
from lastro_cards.domain.steps import PurchaseMessage
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore.cache import Current
from lastro_runtime.eventstore.pending import PendingFacts
from lastro_runtime.eventstore.records import Head
from lastro_runtime.eventstore.summaries import Summarized

HOLDER = "52998224725"
ACCOUNT = Account(account_id=derive_id("ana"), state=ACCOUNT_STATE_OPEN, holder={"tax_id": HOLDER})
NOON = datetime(2026, 3, 30, 15, tzinfo=UTC)
WEEK = timedelta(days=7)
RIGHT_DETAILS = PresentedDetails("", code_is_right=True)


class MemoryCard:
    def __init__(self, **limits):
        self.token = derive_token("first", beside=ACCOUNT.account_id)
        self.log = PendingFacts(CARD_MODEL, {partition_of(self.token): Head()}, NOON)
        self._traces = count(1)
        self.decide(lifecycle.issue(self.token, ACCOUNT, "1234", CardLimits(**limits)))

    @property
    def state(self):
        return self.log.states[self.token].state

    def decide(self, command, person=""):
        """The facts that it records. Telling a repeat is the writer's job, and is not done here."""
        for key in command.keys:
            self.log.states.setdefault(key, Current(CARD_MODEL.initial(key), 0, b""))
        for key, subject in command.substreams:
            summarizer = CARD_MODEL.summarizer_of(subject)
            self.log.summaries.setdefault(
                (key, subject), Summarized(summarizer, summarizer.initial)
            )
        command.cause, command.context = command.cause or "request", CallContext("test", person)
        before = len(self.log.written)
        self.log.decide(command)
        return [written.fact for written in self.log.written[before:]]

    def message(self, cents, purchase="P1", transaction_amount=0):
        reference = f"{purchase}-{next(self._traces):06}"
        return PurchaseMessage(
            self.token, reference, cents, Merchant(), transaction_amount or cents
        )

    def attempt(self, message, details=RIGHT_DETAILS, earlier=()):
        return self.decide(authorizations.attempt(message, details, timedelta(seconds=5), earlier))

    def approve(self, message):
        (conclusion,) = self.decide(authorizations.approve(self.token, message.reference, WEEK))
        return conclusion

    def authorize(self, cents, purchase="P1"):
        self.attempt(message := self.message(cents, purchase))
        self.approve(message)
        return message

    def reverse(self, original, **remainder):
        reference = original.reference
        command = authorizations.reverse(self.token, reference, reference, Remainder(**remainder))
        return self.decide(command)[0]

    def capture(self, cents, *, final=True):
        return self.decide(clearing.capture(clearing.FIRST, self.message(cents), final=final))[0]

    def refund(self, cents, allowance_cents):
        message, account_id = self.message(cents), ACCOUNT.account_id
        command = clearing.refund(clearing.FIRST, message, account_id, allowance_cents, "review")
        return self.decide(command)[0]
