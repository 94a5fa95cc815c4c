"""The RPCs that change the ledger: how each is built, and how it is answered."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from lastro.accounts.posting_ids import posting_id
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.client.merging import batch_form
from lastro.errors import LastroError
from lastro_accounts.api import builders, replay_access
from lastro_accounts.api.dry_run import dry_run
from lastro_accounts.domain.account import Account, LedgerCommand
from lastro_accounts.store.shards import Shards
from lastro_runtime.domain import CallContext, Record
from lastro_runtime.rpc.forwarding import BatchHandler, Handler
from lastro_runtime.rpc.handlers import Operation
from lastro_runtime.rpc.server import handler_name

SERVICE = pb.DESCRIPTOR.services_by_name["AccountsService"]


def _changed(record: Record, response: Any) -> None:
    response.account_id, response.version = record.key, record.version


def _posted(record: Record, response: Any) -> None:
    _changed(record, response)
    response.posting_id = posting_id(record)


def _opened(record: Record, response: pb.OpenAccountResponse) -> None:
    _changed(record, response)
    opened = facts.AccountOpened.FromString(record.body)
    response.branch, response.number = opened.branch, opened.number


def _transferred(record: Record, response: pb.TransferResponse) -> None:
    _posted(record, response)
    if facts.TransferSent.FromString(record.body).in_transit:
        response.state = resources.TRANSFER_STATE_IN_TRANSIT
    else:
        response.state = resources.TRANSFER_STATE_COMPLETED


def _proposed(record: Record, response: pb.ProposeAdjustmentResponse) -> None:
    _changed(record, response)
    response.adjustment_id = posting_id(record)


def _held(record: Record, response: pb.PlaceHoldResponse) -> None:
    _changed(record, response)
    response.reference = facts.HoldPlaced.FromString(record.body).reference


def _captured(record: Record, response: pb.CaptureHoldResponse) -> None:
    _posted(record, response)
    response.captured_cents = -record.amount_cents


def _released(record: Record, response: pb.ReleaseHoldResponse) -> None:
    _changed(record, response)
    response.released_cents = -facts.HoldReleased.FromString(record.body).held_cents


_BuildFor = Callable[[CallContext, Any], LedgerCommand | Awaitable[LedgerCommand]]


def command_handlers(store: Shards) -> dict[str, Handler | BatchHandler]:
    operations: dict[str, tuple[_BuildFor, Callable[[Record, Any], None]]] = {
        "OpenAccount": (partial(builders.open_account, store), _opened),
        "SetLimit": (_for_anyone(builders.set_limit), _changed),
        "PlaceBlock": (_for_anyone(builders.place_block), _changed),
        "LiftBlock": (_for_anyone(builders.lift_block), _changed),
        "GrantPermission": (_for_anyone(builders.grant_permission), _changed),
        "RevokePermission": (_for_anyone(builders.revoke_permission), _changed),
        "CloseAccount": (_for_anyone(builders.close_account), _changed),
        "Deposit": (_for_anyone(builders.deposit), _posted),
        "Withdraw": (_for_anyone(builders.withdraw), _posted),
        "Transfer": (_for_anyone(builders.transfer), _transferred),
        "CreatePosting": (_for_anyone(builders.create_posting), _posted),
        "ReversePosting": (partial(builders.reverse_posting, store), _posted),
        "ImportPosting": (_for_anyone(builders.import_posting), _posted),
        "ProposeAdjustment": (_for_anyone(builders.propose_adjustment), _proposed),
        "ApproveAdjustment": (_for_anyone(builders.approve_adjustment), _posted),
        "PlaceHold": (_for_anyone(builders.place_hold), _held),
        "CaptureHold": (_for_anyone(builders.capture_hold), _captured),
        "ReleaseHold": (_for_anyone(builders.release_hold), _released),
    }
    dry_runs: dict[str, _BuildFor] = {
        "OpenAccount": partial(builders.open_account, store, validate_only=True),
        "ImportPosting": _for_anyone(builders.import_posting),
    }
    handlers: dict[str, Handler | BatchHandler] = {}
    for name, (build, respond) in operations.items():
        method = SERVICE.methods_by_name[name]
        rpc = _Rpc(store, build, respond, GetMessageClass(method.output_type), dry_runs.get(name))
        handlers[handler_name(method)] = rpc.one
        if batch := batch_form(method):
            handlers[handler_name(batch)] = partial(rpc.many, GetMessageClass(batch.output_type))
    return handlers


def _for_anyone(build: Callable[[Any], LedgerCommand]) -> _BuildFor:
    return lambda _, request: build(request)


@dataclass(frozen=True)
class _Rpc:
    store: Shards
    build: _BuildFor
    respond: Callable[[Record, Any], None]
    response_type: type[Message]
    build_dry_run: _BuildFor | None
    """If its batch form has `validate_only`."""

    async def one(self, request: Message, context: CallContext) -> Message:
        try:
            response = await self._operation().one(request, context)
        except LastroError as error:
            await replay_access.require_may_see_error(self.store, request, context, error)
            raise
        await replay_access.require_may_see_response(self.store, request, context, response)
        return response

    async def many(
        self, response_type: type[Message], batch: Any, contexts: Sequence[CallContext]
    ) -> Any:
        if self.build_dry_run and batch.validate_only:
            return await dry_run(self.store, self.build_dry_run, batch, contexts, response_type())
        response = await self._operation().many(response_type)(batch, contexts)
        for index, (context, result) in enumerate(zip(contexts, response.results, strict=True)):
            if context.customer and (result.response.replayed or result.HasField("error")):
                try:
                    await self._require_may_see(batch.requests[index], context, result)
                except LastroError as error:
                    result.Clear()
                    result.error.CopyFrom(error.to_status())
        return response

    async def _require_may_see(self, request: Message, context: CallContext, result: Any) -> None:
        if result.HasField("error"):
            error = LastroError.from_status(result.error)
            await replay_access.require_may_see_error(self.store, request, context, error)
        else:
            await replay_access.require_may_see_response(
                self.store, request, context, result.response
            )

    def _operation(self) -> Operation[Account, Any]:
        def build(request: Any, context: CallContext) -> LedgerCommand | Awaitable[LedgerCommand]:
            return self.build(context, request)

        return Operation(self.store, build, self.respond, self.response_type)
