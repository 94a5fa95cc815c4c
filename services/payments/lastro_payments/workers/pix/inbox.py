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
from lastro_payments.adapters.pix.channel import InboundMessage
from lastro_payments.domain import verdicts
from lastro_payments.domain.aggregates import operations
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.model import PaymentCommand, State
from lastro_payments.domain.pix import receiving
from lastro_payments.domain.pix.messages import RawMessage, SpiReply
from lastro_payments.domain.pix.receiving import IncomingOrder
from lastro_payments.domain.rules import PaymentRules
from lastro_payments.domain.verdicts import Verdict
from lastro_payments.store import messages
from lastro_payments.store.messages import SentMessage
from lastro_payments.store.payment_log import PaymentLog, internal_command, unique_cause
from lastro_payments.store.payments import PaymentQueries, PaymentRef
from lastro_payments.workers.pix.screener import Screener
from lastro_runtime.domain import UnitOfWork
from lastro_runtime.eventstore.batch import Batch
from lastro_runtime.telemetry import tracing

SET_ASIDE = Counter("lastro_spi_messages_set_aside", "Messages not verified or not understood.")

_SPI = "spi"
_Known = dict[tuple[str, int], PaymentRef]

logger = structlog.get_logger()


class Inbox:
    def __init__(
        self,
        payment_log: PaymentLog,
        payments: PaymentQueries,
        screener: Screener,
        rules: PaymentRules,
    ) -> None:
        self._payment_log = payment_log
        self._payments = payments
        self._screener = screener
        self._rules = rules

    async def commit(self, received: Sequence[InboundMessage]) -> None:
        effects = await self._effects(received)
        # Ready from the start, since a command's keys are locked before any is decided.
        fallbacks = {raw_message.hash: _set_aside(raw_message) for raw_message, _ in received}

        async def store(batch: Batch[State]) -> None:
            await messages.save(
                batch.db, [raw_message for raw_message, _ in received], batch.pending.now
            )
            for raw_message, command in effects:
                if isinstance(error := await batch.execute(command), Transient):
                    raise error
                if isinstance(error, Exception):
                    logger.error("a message failed", hash=raw_message.hash, exc_info=error)
                    await batch.execute(fallbacks[raw_message.hash])

        await self._payment_log.transact(
            [*(each for _, each in effects), *fallbacks.values()], store
        )

    async def _effects(
        self, received: Sequence[InboundMessage]
    ) -> list[tuple[RawMessage, PaymentCommand]]:
        numbered = [
            (raw_message, f"{raw_message.hash[:16]}/{number}", item)
            for raw_message, items in received
            for number, item in enumerate(items)
        ]
        items = [item for _, _, item in numbered]
        references = {
            item.rail_reference for item in items if isinstance(item, IncomingOrder | Verdict)
        }
        known = await self._payments.by_reference(references)
        asked = {item.asked_id for item in items if isinstance(item, SpiReply)}
        sent = await messages.find_sent(self._payment_log.database, asked)

        # Orders go first: a verdict on one of them may have come in the same read.
        arrivals = [
            (raw_message, item)
            for raw_message, _, item in numbered
            if isinstance(item, IncomingOrder)
        ]
        effects = await self._receive(arrivals, known)
        for raw_message, cause, item in numbered:
            if isinstance(item, Verdict):
                effects += ((raw_message, each) for each in self._judge(item, cause, known))
            elif isinstance(item, SpiReply):
                effects += ((raw_message, each) for each in _reply(item, cause, sent))
            elif not isinstance(item, IncomingOrder):
                effects.append((raw_message, _announce(cause, item)))
        return effects

    async def _receive(
        self, arrivals: Sequence[tuple[RawMessage, IncomingOrder]], known: _Known
    ) -> list[tuple[RawMessage, PaymentCommand]]:
        new = {a.rail_reference: a for _, a in reversed(arrivals)}
        new = {name: a for name, a in new.items() if (name, DIRECTION_IN) not in known}
        screened = dict(zip(new, await self._screener.screen(list(new.values())), strict=True))

        def command(arrival: IncomingOrder) -> PaymentCommand:
            reference, cause = arrival.rail_reference, unique_cause("order")
            if p := screened.pop(reference, None):
                ids = p.payment_id, p.account_id, p.original_id
                known[reference, DIRECTION_IN] = PaymentRef(*ids, reference, DIRECTION_IN, False)
                order = internal_command(
                    p.lock_keys, cause, lambda u, _: receiving.receive(u, p, arrival), _SPI
                )
                order.context = tracing.tracer.start("SPI order", order.context)
                return order
            key = known[reference, DIRECTION_IN].payment_id
            return internal_command(
                [key], cause, lambda u, _: receiving.repeat(u, key, arrival), _SPI
            )

        return [(raw_message, command(arrival)) for raw_message, arrival in arrivals]

    def _judge(self, verdict: Verdict, cause: str, known: _Known) -> Iterator[PaymentCommand]:
        def decide(unit: UnitOfWork[Any], payment: Any) -> None:
            verdicts.apply(unit, payment, verdict, self._rules)

        for direction in (
            [verdict.direction] if verdict.direction else [DIRECTION_OUT, DIRECTION_IN]
        ):
            if (ref := known.get((verdict.rail_reference, direction))) and not ref.on_us:
                yield internal_command(ref.lock_keys, cause, decide, _SPI)
                return
        if verdict.settled:
            yield _announce(f"stray/{verdict.rail_reference}", verdicts.about_nothing(verdict))


def _reply(
    reply: SpiReply, cause: str, sent: Mapping[str, SentMessage]
) -> Iterator[PaymentCommand]:
    (kind, keys), notice = sent.get(reply.asked_id, SentMessage("", [])), reply.notice

    def decide(unit: UnitOfWork[Any], state: Any) -> None:
        if not isinstance(state, SpiOperation):
            unit.record(state.payment_id, notice)
        elif (answer := copy(reply.answer)) is None:
            operations.refuse(unit, state, notice.text, notice.message)
        else:
            if isinstance(answer, facts.QueryAnswered):
                answer.query_id = state.key
            unit.record(state.key, answer)

    yield from (internal_command([key], cause, decide, _SPI) for key in keys)
    # The SPI refuses queries in the ordinary course, but a refused payment needs a person's eye.
    if not keys or kind.startswith("pacs"):
        yield _announce(cause, notice)


def _announce(name: str, fact: Message) -> PaymentCommand:
    key = derive_id("announcement", name)

    def decide(unit: UnitOfWork[Any], _: None) -> None:
        unit.record(key, fact)
        if isinstance(fact, facts.MessageSetAside):
            SET_ASIDE.inc()
            logger.error("a message was set aside", hash=fact.message.hash, problem=fact.problem)

    return internal_command([key], name, decide, _SPI)


def _set_aside(raw_message: RawMessage) -> PaymentCommand:
    problem = "part of it could not be applied; the service's log says why"
    return _announce(
        raw_message.hash, facts.MessageSetAside(message=raw_message.ref(), problem=problem)
    )
