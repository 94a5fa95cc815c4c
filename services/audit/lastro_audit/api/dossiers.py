"""A payment's facts, gathered from every service's log."""

from datetime import datetime
from operator import attrgetter
from typing import Annotated, NamedTuple

import msgspec

from lastro.audit.errors import NotInAudit
from lastro.audit.v1 import audit_pb2 as pb
from lastro_audit.adapters.ledger import PATIENCE_SECONDS
from lastro_audit.adapters.messages import with_messages
from lastro_audit.domain import dossier
from lastro_audit.domain.dossier import CopiedFact
from lastro_audit.store.archive import Archive
from lastro_audit.store.copies import read_keys, read_mentions
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import CallContext
from lastro_runtime.rpc.paging import DEFAULT_PAGE_SIZE, decode_token, encode_token, page_size


class _PageToken(NamedTuple):
    record_time: Annotated[datetime, msgspec.Meta(tz=True)]
    service: str
    partition: int
    position: int


class Dossiers:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._bank = archive.bank.with_options(timeout_seconds=PATIENCE_SECONDS)

    async def get_dossier(
        self, request: pb.GetDossierRequest, context: CallContext
    ) -> pb.GetDossierResponse:
        archive, asked = self._archive, request.id.strip()
        after = decode_token(request.page_token, _PageToken) if request.page_token else None
        await archive.record(request, context, asked)
        if not after:
            await archive.catch_up("accounts", "payments", "reconciler")
        async with archive.database.connection() as db:
            payment_ids, rail_reference = await _identify(db, asked)
            story = await _gather(db, payment_ids, rail_reference)
            response = pb.GetDossierResponse(payment_ids=payment_ids, rail_reference=rail_reference)
            # Of two that are one Pix, the later is the payee's, whom the limits concern.
            own = dossier.transitions(story, payment_ids[-1])
            original_id = own[0][1].original_payment_id
            original = await read_keys(db, [("payments", original_id)])
        earlier = dossier.transitions(original, original_id)
        response.deadlines.extend(dossier.deadlines(own, earlier, archive.clock.now()))

        left = [each for each in story if not after or each.order > after]
        size = min(page_size(request.page_size), DEFAULT_PAGE_SIZE)
        steps = (dossier.step(each, story[0].record.record_time) for each in left[:size])
        response.steps.extend(await with_messages(self._bank, steps))
        if len(left) > len(response.steps):
            response.next_page_token = encode_token(left[len(response.steps) - 1].order)
        return response


async def _identify(db: Connection, asked: str) -> tuple[list[str], str]:
    """The payments that an id names, oldest first, and what the rail calls them."""

    def begins_payment(each: CopiedFact) -> bool:
        return (each.record.type, each.record.version) == ("PaymentTransitioned", 1)

    named = list(filter(begins_payment, await read_keys(db, [("payments", asked)])))
    reference = named[0].body.rail_reference if named else asked
    firsts = list(filter(begins_payment, await read_mentions(db, [reference]))) or named
    if not firsts:
        raise NotInAudit(what=f"payment {asked!r}")
    return [each.record.key for each in sorted(firsts, key=attrgetter("order"))], reference


async def _gather(db: Connection, payment_ids: list[str], rail_reference: str) -> list[CopiedFact]:
    mentions = await read_mentions(db, [*payment_ids, rail_reference])
    # A question to the SPI, or a break, has its own key, and only its first fact names the payment.
    keys = {("payments", payment_id) for payment_id in payment_ids} | {
        (service, each.record.key)
        for each in mentions
        if each.service != "accounts" and each.record.version == 1
        for service in ("payments", "reconciler")
    }
    story = {each.order: each for each in (*mentions, *await read_keys(db, keys))}
    return [story[order] for order in sorted(story)]
