"""`validate_only`: a batch is decided as usual, and then nothing of it is kept."""

from collections.abc import Awaitable, Callable
from typing import Any

from lastro.errors import Refusal
from lastro_accounts.domain.account import Ledger, Order
from lastro_accounts.store.shards import Shards
from lastro_runtime.domain import CallContext, Command, Outcome
from lastro_runtime.rpc.handlers import bind_request_id
from lastro_runtime.rpc.server import public_error
from lastro_runtime.rpc.validation import validate
from lastro_runtime.scheduling.gather import gather_settled


class _Rehearsed(Exception):
    """Takes back what a decision recorded. Not being a refusal, it uses up no request id."""

    def __init__(self, refusal: Refusal | None) -> None:
        self.refusal = refusal


async def rehearse(
    store: Shards,
    build: Callable[[Any], Order | Awaitable[Order]],
    batch: Any,
    context: CallContext,
    response: Any,
) -> Any:
    async def prepare(request: Any) -> Order:
        validate(request)
        order = built if isinstance(built := build(request), Command) else await built
        decide = order.decide

        def decide_and_take_back(ledger: Ledger) -> None:
            try:
                decide(ledger)
            except Refusal as refusal:
                raise _Rehearsed(refusal) from None
            raise _Rehearsed(None)

        order.decide = decide_and_take_back
        return bind_request_id(order, request, context)

    orders: list[Order | Exception] = await gather_settled(prepare, batch.requests)
    outcomes = iter(await store.submit_all([each for each in orders if isinstance(each, Command)]))
    for order in orders:
        ending = next(outcomes) if isinstance(order, Command) else order
        match ending.refusal if isinstance(ending, _Rehearsed) else ending:
            case Exception() as error:
                response.results.add(error=public_error(error).to_status())
            case success:
                response.results.add().response.replayed = isinstance(success, Outcome)
    return response
