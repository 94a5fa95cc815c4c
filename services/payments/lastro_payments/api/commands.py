"""How every command RPC of payments is served, on any rail."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from lastro.accounts.errors import PersonNotAllowed
from lastro.errors import LastroError, Transient
from lastro.payments.catalog import PAYMENTS
from lastro.people import same_person
from lastro_payments.domain.model import PaymentCommand, State
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.domain import CallContext, Command, Record
from lastro_runtime.eventstore.log import Refused
from lastro_runtime.rpc.handlers import Operation

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response", bound=Message)
Fact = TypeVar("Fact", bound=Message)


def command_rpc(
    payment_log: PaymentLog,
    build: Callable[[Request, str], Awaitable[PaymentCommand]],
    respond: Callable[[Record, Response], None],
    response_type: type[Response],
) -> Operation[State, Request]:
    """`build` takes the request, and the person that the caller acts for."""

    def build_in(request: Request, context: CallContext) -> Awaitable[PaymentCommand]:
        plan = build(request, context.person)
        if not context.customer:
            return plan
        return _without_others_answers(payment_log, plan, request, context.customer)

    return Operation(payment_log.store, build_in, respond, response_type)


def fact_of(record: Record, kind: type[Fact]) -> Fact:
    """A command's first fact, from which its response is built."""
    if not isinstance(fact := PAYMENTS.decode(record.type, record.body), kind):
        raise TypeError(f"expected a {kind.__name__}, and found a {record.type}")
    return fact


async def fail_unless_replayed(key: str, plan: Awaitable[PaymentCommand]) -> PaymentCommand:
    """Holds back a plan's failure until the log has been asked about the request id.

    So a retry gets its first answer whatever is down now, and a refusal is kept for good.
    """
    try:
        return await plan
    except LastroError as error:
        return failing(key, error)


def failing(key: str, error: LastroError) -> PaymentCommand:
    return Command([key], _Failure(error))


def replay_only(key: str) -> PaymentCommand:
    """For a request that is known to have an outcome: the log answers, and nothing is decided."""
    return Command([key], lambda _: None)


async def was_done_for(payment_log: PaymentLog, key: str, request_id: str, person: str) -> bool:
    """If so the person is owed its answer, even if they have since lost their permission."""
    outcome = await payment_log.outcome(key, request_id)
    return isinstance(outcome, Record) and bool(person) and same_person(outcome.person, person)


def failure_of(command: PaymentCommand) -> LastroError | None:
    """What `fail_unless_replayed` is holding back, if anything."""
    return command.decide.error if isinstance(command.decide, _Failure) else None


@dataclass(frozen=True)
class _Failure:
    """The decision of a command whose plan failed."""

    error: LastroError

    def __call__(self, _: object) -> NoReturn:
        raise self.error


async def _without_others_answers(
    payment_log: PaymentLog, plan: Awaitable[PaymentCommand], request: Any, customer: str
) -> PaymentCommand:
    """Keeps a customer from reading someone else's stored answer by reusing their request id.

    The log replays before a held-back failure is raised. So if the permission check failed, or
    could not be made, its error is raised here unless the stored answer is safe to show.
    """
    command = await plan
    error = failure_of(command)
    if not isinstance(error, PersonNotAllowed | Transient):
        return command
    match await payment_log.outcome(command.keys[0], request.request_id):
        case Record(person=person) if not same_person(person, customer):
            raise error
        # A stored refusal does not say who asked, and may tell of the account's limits.
        case Refused(status=status) if isinstance(error, PersonNotAllowed):
            if not isinstance(LastroError.from_status(Status.FromString(status)), PersonNotAllowed):
                raise error
    return command
