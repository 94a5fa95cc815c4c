"""From payments and errands to signed messages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple

from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.adapters.pix.codes import RETURN_CODES, to_party
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.domain.aggregates.operations import SpiOperation
from lastro_payments.domain.payment import Payment
from lastro_payments.domain.pix.messages import RawMessage
from lastro_rails import fields, icom, spi
from lastro_rails.errors import Malformed
from lastro_rails.unconfirmed import MAX_RETURNS, MAX_STATUSES

_LEVELS = {
    pb.CHANNEL_PRIMARY: spi.ServiceLevel.IMMEDIATE,
    pb.CHANNEL_SECONDARY: spi.ServiceLevel.SCHEDULED,
}


class SignedMessage(NamedTuple):
    raw_message: RawMessage
    tokens: float


class OutboundBatch(NamedTuple):
    signed: list[SignedMessage]
    unwritable: dict[str, str]
    """What the scheme's formats cannot carry, by key, with the reason."""


def compose(
    items: Iterable[Payment | SpiOperation],
    channel: pb.Channel.ValueType,
    identity: SpiIdentity,
    now: datetime,
) -> OutboundBatch:
    """As few messages as the scheme allows."""
    outbound, parts = OutboundBatch([], {}), defaultdict[type, dict[str, Any]](dict)
    for item in items:
        key = item.key if isinstance(item, SpiOperation) else item.payment_id
        try:
            part = _request(item, identity.ispb) if isinstance(item, SpiOperation) else _part(item)
        except Malformed as error:
            outbound.unwritable[key] = str(error)
        else:
            parts[type(part)][key] = part
    for keys, body in _bodies(parts, _LEVELS[channel]):
        header = spi.Header.new(identity.ispb, now)
        raw = spi.write(body, header, identity.signer)
        names = sha256(raw).hexdigest(), body.KIND, pb.DIRECTION_OUT, channel, header.message_id
        outbound.signed.append(SignedMessage(RawMessage(*names, raw, keys=keys), icom.cost(body)))
    return outbound


def _bodies(
    parts: dict[type, dict[str, Any]], level: spi.ServiceLevel
) -> Iterator[tuple[Sequence[str], spi.Body]]:
    for keys, statuses in _groups(parts.pop(spi.Status, {}), MAX_STATUSES):
        yield keys, spi.StatusReport(statuses)
    for keys, transfers in _groups(parts.pop(spi.Transfer, {}), level.max_transfers):
        yield keys, spi.PaymentOrder(transfers, level)
    for keys, returns in _groups(parts.pop(spi.Return, {}), MAX_RETURNS):
        yield keys, spi.ReturnOrder(returns)
    for requests in parts.values():
        yield from (([key], request) for key, request in requests.items())


def _groups(parts: dict[str, Any], size: int) -> Iterator[tuple[list[str], list[Any]]]:
    keys, values = list(parts), list(parts.values())
    return ((keys[i : i + size], values[i : i + size]) for i in range(0, len(keys), size))


def _part(payment: Payment) -> spi.Transfer | spi.Return | spi.Status:
    pix = payment.pix
    if not payment.outbound:
        code = spi.REJECTED if payment.reject_code else spi.ACCEPTED
        return spi.Status(payment.rail_reference, pix.end_to_end_id, code, payment.reject_code)
    if payment.is_return:
        return spi.Return(
            return_id=payment.rail_reference,
            end_to_end_id=pix.end_to_end_id,
            amount_cents=payment.amount_cents,
            debtor_ispb=pix.payer.ispb,
            creditor_ispb=pix.payee.ispb,
            reason=RETURN_CODES[pix.return_reason],
            description=payment.order.description,
        )
    return spi.Transfer(
        end_to_end_id=payment.rail_reference,
        amount_cents=payment.amount_cents,
        accept_time=payment.start_time,
        debtor=to_party(pix.payer),
        creditor=to_party(pix.payee),
        initiation=pix.initiation_form,
        key=pix.key,
        tx_id=pix.txid,
        description=payment.order.description,
    )


def _request(operation: SpiOperation, ispb: str) -> spi.Body:
    if (query := operation.query) is None:
        if operation.change and operation.change.tax_id:
            return spi.IndirectRegistration(ispb, operation.change.tax_id)
        return spi.IndirectRemoval(operation.change.ispb if operation.change else "")
    if query.rail_reference:
        return spi.EntryQuery(ispb, query.rail_reference)
    if query.HasField("start_time"):
        start, end = query.start_time.ToDatetime(UTC), query.end_time.ToDatetime(UTC)
        return spi.EntryListQuery(ispb, start, end)
    return spi.BalanceQuery(ispb, fields.read_optional_date(query.balance_date, "the date"))
