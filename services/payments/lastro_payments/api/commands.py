"""How every command RPC of payments is served, on any rail."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from lastro.accounts.errors import PersonNotAllowed
from lastro.errors import LastroError, Transient
from lastro.people import same_person
from lastro_payments.domain.model import PaymentCommand
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.domain import CallContext, Command, Record
from lastro_runtime.eventstore.log import Refused
from lastro_runtime.rpc.handlers import Operation


def handler(
    payment_log: PaymentLog,
    build: Callable[..., PaymentCommand | Awaitable[PaymentCommand]],
    respond: Callable[[Record, Any], None],
    response_type: type[Message],
    batch_type: type[Message] | None = None,
) -> Callable[[Any, Any], Awaitable[Any]]:
    """`build` takes the request and the person that the caller acts for."""

    def build_for(request: Any, context: CallContext) -> PaymentCommand | Awaitable[PaymentCommand]:
        command = build(request, person=context.person)
        if isinstance(command, Command) or not context.customer:
            return command
        return _without_others_answers(payment_log, command, request.request_id, context.customer)

    operation = Operation[Any, Any](payment_log.store, build_for, respond, response_type)
    return operation.many(batch_type) if batch_type else operation.one


async def after_replay(key: str, plan: Awaitable[PaymentCommand]) -> PaymentCommand:
    """Holds back a plan's failure until the log has been asked about the request id.

    So a retry gets its first answer whatever is down now, and a refusal is kept for good.
    """
    try:
        return await plan
    except LastroError as error:
        return Command([key], _Failure(error))


def failure_of(command: PaymentCommand) -> LastroError | None:
    """What `after_replay` is holding back, if anything."""
    return command.decide.error if isinstance(command.decide, _Failure) else None


@dataclass(frozen=True)
class _Failure:
    """The decision of a command whose plan failed."""

    error: LastroError

    def __call__(self, _: object) -> NoReturn:
        raise self.error


async def _without_others_answers(
    payment_log: PaymentLog, plan: Awaitable[PaymentCommand], request_id: str, customer: str
) -> PaymentCommand:
    """Someone who has no permission, or may have none, must not replay another's request."""
    command = await plan
    error = failure_of(command)
    if not isinstance(error, PersonNotAllowed | Transient):
        return command
    match await payment_log.outcome(command.keys[0], request_id):
        case Record(person=person) if not same_person(person, customer):
            raise error
        # A stored refusal does not say who asked, and may tell of the account's limits.
        case Refused(status=status) if isinstance(error, PersonNotAllowed):
            if not isinstance(LastroError.from_status(Status.FromString(status)), PersonNotAllowed):
                raise error
    return command
