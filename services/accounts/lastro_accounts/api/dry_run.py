"""`validate_only`: a batch is decided as usual, and then nothing of it is kept."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from lastro.errors import Refusal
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
    build: Callable[[CallContext, Any], LedgerCommand | Awaitable[LedgerCommand]],
    batch: Any,
    contexts: Sequence[CallContext],
    response: Any,
) -> Any:
    async def prepare(item: tuple[Any, CallContext]) -> LedgerCommand:
        request, context = item
        validate(request)
        command = built if isinstance(built := build(context, request), Command) else await built
        decide = command.decide

        def decide_and_take_back(ledger: Ledger) -> None:
            try:
                decide(ledger)
            except Refusal as refusal:
                raise _RolledBack(refusal) from None
            raise _RolledBack(None)

        command.decide = decide_and_take_back
        return bind_request_id(command, request, context)

    commands: list[LedgerCommand | Exception] = await gather_settled(
        prepare, zip(batch.requests, contexts, strict=True)
    )
    outcomes = iter(
        await store.submit_all([each for each in commands if isinstance(each, Command)])
    )
    for command in commands:
        ending = next(outcomes) if isinstance(command, Command) else command
        match ending.refusal if isinstance(ending, _RolledBack) else ending:
            case Exception() as error:
                response.results.add(error=public_error(error).to_status())
            case success:
                response.results.add().response.replayed = isinstance(success, Outcome)
    return response
