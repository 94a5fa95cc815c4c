"""What comes from the SPI. A message and all its effects share a commit."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import structlog
from google.protobuf.message import Message
from prometheus_client import Counter

from lastro.errors import Transient
from lastro.ids import derive_id
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1.resources_pb2 import DIRECTION_IN, DIRECTION_OUT
from lastro_payments.adapters.icom import Received
from lastro_payments.domain import errands, receiving, verdicts
from lastro_payments.domain.errands import Errand
from lastro_payments.domain.messages import Letter, Reply
from lastro_payments.domain.model import Order, State
from lastro_payments.domain.policy import Policy
from lastro_payments.domain.receiving import Arrival
from lastro_payments.domain.verdicts import Verdict
from lastro_payments.reactions.reception import Reception
from lastro_payments.store import messages
from lastro_payments.store.journal import Journal, occasion, step
from lastro_payments.store.messages import Sent
from lastro_payments.store.payments import Payments, Place
from lastro_runtime.domain import UnitOfWork
from lastro_runtime.eventstore.batch import Batch
from lastro_runtime.telemetry import tracing

SET_ASIDE = Counter("lastro_spi_messages_set_aside", "Messages not verified or not understood.")

_SPI = "spi"
_Known = dict[tuple[str, int], Place]

logger = structlog.get_logger()


class Inbox:
    def __init__(
        self, journal: Journal, payments: Payments, reception: Reception, policy: Policy
    ) -> None:
        self._journal = journal
        self._payments = payments
        self._reception = reception
        self._policy = policy

    async def commit(self, received: Sequence[Received]) -> None:
        effects = await self._effects(received)
        # Ready from the start, since a command's keys are locked before any is decided.
        fallbacks = {letter.hash: _set_aside(letter) for letter, _ in received}

        async def store(batch: Batch[State]) -> None:
            await messages.save(batch.db, [letter for letter, _ in received], batch.pending.now)
            for letter, command in effects:
                if isinstance(error := await batch.execute(command), Transient):
                    raise error
                if isinstance(error, Exception):
                    logger.error("a message failed", hash=letter.hash, exc_info=error)
                    await batch.execute(fallbacks[letter.hash])

        await self._journal.transact([*(each for _, each in effects), *fallbacks.values()], store)

    async def _effects(self, received: Sequence[Received]) -> list[tuple[Letter, Order]]:
        news = [
            (letter, f"{letter.hash[:16]}/{number}", item)
            for letter, items in received
            for number, item in enumerate(items)
        ]
        items = [item for _, _, item in news]
        references = {item.rail_reference for item in items if isinstance(item, Arrival | Verdict)}
        known = await self._payments.by_reference(references)
        asked = {item.asked_id for item in items if isinstance(item, Reply)}
        sent = await messages.find_sent(self._journal.database, asked)

        # Orders go first: a verdict on one of them may have come in the same read.
        arrivals = [(letter, item) for letter, _, item in news if isinstance(item, Arrival)]
        effects = await self._receive(arrivals, known)
        for letter, cause, item in news:
            if isinstance(item, Verdict):
                effects += ((letter, each) for each in self._judge(item, cause, known))
            elif isinstance(item, Reply):
                effects += ((letter, each) for each in _reply(item, cause, sent))
            elif not isinstance(item, Arrival):
                effects.append((letter, _announce(cause, item)))
        return effects

    async def _receive(
        self, arrivals: Sequence[tuple[Letter, Arrival]], known: _Known
    ) -> list[tuple[Letter, Order]]:
        new = {a.rail_reference: a for _, a in reversed(arrivals)}
        new = {name: a for name, a in new.items() if (name, DIRECTION_IN) not in known}
        screened = dict(zip(new, await self._reception.screen(list(new.values())), strict=True))

        def command(arrival: Arrival) -> Order:
            reference, cause = arrival.rail_reference, occasion("order")
            if p := screened.pop(reference, None):
                ids = p.payment_id, p.account_id, p.original_id
                known[reference, DIRECTION_IN] = Place(*ids, reference, DIRECTION_IN, False)
                order = step(p.family, cause, lambda u, _: receiving.receive(u, p, arrival), _SPI)
                order.context = tracing.tracer.start("SPI order", order.context)
                return order
            key = known[reference, DIRECTION_IN].payment_id
            return step([key], cause, lambda u, _: receiving.repeat(u, key, arrival), _SPI)

        return [(letter, command(arrival)) for letter, arrival in arrivals]

    def _judge(self, verdict: Verdict, cause: str, known: _Known) -> Iterator[Order]:
        def decide(unit: UnitOfWork[Any], payment: Any) -> None:
            verdicts.apply(unit, payment, verdict, self._policy)

        for direction in (
            [verdict.direction] if verdict.direction else [DIRECTION_OUT, DIRECTION_IN]
        ):
            if (place := known.get((verdict.rail_reference, direction))) and not place.on_us:
                yield step(place.family, cause, decide, _SPI)
                return
        if verdict.settled:
            yield _announce(f"stray/{verdict.rail_reference}", verdicts.about_nothing(verdict))


def _reply(reply: Reply, cause: str, sent: Mapping[str, Sent]) -> Iterator[Order]:
    (kind, keys), notice = sent.get(reply.asked_id, Sent("", [])), reply.notice

    def decide(unit: UnitOfWork[Any], state: Any) -> None:
        if not isinstance(state, Errand):
            unit.record(state.payment_id, notice)
        elif (answer := copy(reply.answer)) is None:
            errands.refuse(unit, state, notice.text, notice.message)
        else:
            if isinstance(answer, facts.QueryAnswered):
                answer.query_id = state.key
            unit.record(state.key, answer)

    yield from (step([key], cause, decide, _SPI) for key in keys)
    # The SPI refuses queries in the ordinary course, but a refused payment needs a person's eye.
    if not keys or kind.startswith("pacs"):
        yield _announce(cause, notice)


def _announce(name: str, fact: Message) -> Order:
    key = derive_id("announcement", name)

    def decide(unit: UnitOfWork[Any], _: None) -> None:
        unit.record(key, fact)
        if isinstance(fact, facts.MessageSetAside):
            SET_ASIDE.inc()
            logger.error("a message was set aside", hash=fact.message.hash, problem=fact.problem)

    return step([key], name, decide, _SPI)


def _set_aside(letter: Letter) -> Order:
    problem = "part of it could not be applied; the service's log says why"
    return _announce(letter.hash, facts.MessageSetAside(message=letter.ref(), problem=problem))
