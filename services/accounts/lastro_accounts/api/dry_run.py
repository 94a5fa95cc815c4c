"""`validate_only`: a batch is decided as usual, and then nothing of it is kept."""

from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf.message import Message

from lastro.errors import Refusal
from lastro_accounts.api.builders import Builder
from lastro_accounts.domain.account import Ledger, LedgerCommand
from lastro_accounts.store.shards import Shards
from lastro_runtime.domain import CallContext, Command, Outcome
from lastro_runtime.rpc.handlers import bind_request_id
from lastro_runtime.rpc.server import public_error
from lastro_runtime.rpc.validation import validate
from lastro_runtime.scheduling.gather import gather_settled


class _RolledBack(Exception):
    """Takes back what a decision recorded. Not being a refusal, it uses up no request id."""

    def __init__(self, refusal: Refusal | None) -> None:
        self.refusal = refusal


async def dry_run(
    store: Shards,
    build: Builder,
    batch: Any,
    contexts: Sequence[CallContext],
    response_type: Callable[..., Message],
) -> Message:
    async def prepare(item: tuple[Message, CallContext]) -> LedgerCommand:
        request, context = item
        validate(request)
        built = build(request, context)
        command = built if isinstance(built, Command) else await built
        return bind_request_id(_rolling_back(command), request, context)

    prepared: list[LedgerCommand | Exception] = await gather_settled(
        prepare, zip(batch.requests, contexts, strict=True)
    )
    commands = [each for each in prepared if isinstance(each, Command)]
    outcomes = iter(await store.submit_all(commands))
    results = [_result(next(outcomes) if isinstance(each, Command) else each) for each in prepared]
    return response_type(results=results)


def _rolling_back(command: LedgerCommand) -> LedgerCommand:
    def decide(ledger: Ledger) -> None:
        try:
            command.decide(ledger)
        except Refusal as refusal:
            raise _RolledBack(refusal) from None
        raise _RolledBack(None)

    return LedgerCommand(command.keys, decide, command.substreams)


def _result(ending: Outcome | Exception) -> dict[str, object]:
    """The fields of one `Result`. A command has an `Outcome` only if it had been made before."""
    if isinstance(ending, Outcome):
        return {"response": {"replayed": True}}
    error = ending.refusal if isinstance(ending, _RolledBack) else ending
    if error is None:
        return {"response": {"replayed": False}}
    return {"error": public_error(error).to_status()}
