"""Pix keys: the DICT, and the BR Codes that carry them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple
from uuid import NAMESPACE_OID, UUID, uuid5

from msgspec.structs import replace

from lastro.errors import InvalidRequest, OutcomeUnknown, Unavailable
from lastro.payments import errors
from lastro.payments.v1 import facts_pb2 as facts
from lastro.payments.v1 import resources_pb2 as pb
from lastro_payments.adapters.pix.codes import from_party, to_party
from lastro_payments.adapters.pix.identity import SpiIdentity
from lastro_payments.domain.screening import Customer
from lastro_rails import brcode, dict_api
from lastro_rails.errors import Malformed
from lastro_rails.http import FateUnknown, RequestFailed, Throttled
from lastro_runtime.clock import Clock

_MAX_LOOKUPS = 32
_UNKNOWN = ("NotFound", "EntryCannotBeQueriedForBookTransfer")
_TAKEN = ("EntryKeyOwnedByDifferentPerson", "EntryKeyInCustodyOfDifferentParticipant")
_REFUSALS = {
    "EntryBlocked": errors.PixKeyBlocked,
    "EntryWithFraudRelatedRestriction": errors.PixKeyRestricted,
    "EntryLockedByClaim": errors.PixKeyLockedByClaim,
    "TaxIdNumberBlocked": errors.TaxIdBlocked,
    "UserOrAccountWithFraudRelatedRestriction": errors.PixUserRestricted,
}
# The bank's own set-up is at fault, or no DICT answered, so the request may succeed later.
_NOT_THE_REQUESTS_FAULT = ("", "RequestSignatureInvalid", "ParticipantInvalid")


class DeletionReason(StrEnum):
    USER_REQUESTED = "USER_REQUESTED"
    ACCOUNT_CLOSURE = "ACCOUNT_CLOSURE"
    RECONCILIATION = "RECONCILIATION"


class StaticBrCode(NamedTuple):
    """What a static BR Code asks for."""

    key: str
    amount_cents: int = 0
    txid: str = ""
    description: str = ""
    is_withdrawal: bool = False


@contextmanager
def _as_invalid_request() -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise InvalidRequest(str(error)) from None


def clean_key(typed: str, stated: pb.PixKeyType.ValueType = pb.PIX_KEY_TYPE_UNSPECIFIED) -> str:
    name = pb.PixKeyType.Name(stated).removeprefix("PIX_KEY_TYPE_")
    with _as_invalid_request():
        return dict_api.clean_key(typed, dict_api.KeyType(name) if stated else None)


def key_type(key: str) -> pb.PixKeyType.ValueType:
    return pb.PixKeyType.Value(f"PIX_KEY_TYPE_{dict_api.key_type(key)}")


def read_br_code(text: str) -> StaticBrCode:
    with _as_invalid_request():
        code = brcode.decode(text)
    if code.dynamic:
        raise errors.DynamicBrCode
    if code.tx_id and not (code.tx_id.isascii() and code.tx_id.isalnum() and len(code.tx_id) <= 25):
        raise InvalidRequest("the BR Code's txid is not the 25 letters and digits that Pix carries")
    key, cents = clean_key(code.key), code.amount_cents or 0
    return StaticBrCode(key, cents, code.tx_id, code.description, bool(code.facilitator_ispb))


def write_br_code(content: StaticBrCode, name: str, city: str) -> tuple[str, bytes]:
    """The text, and its QR picture."""
    code = brcode.BrCode(
        key=content.key,
        amount_cents=content.amount_cents or None,
        name=name,
        city=city,
        tx_id=content.txid,
        description=content.description,
    )
    with _as_invalid_request():
        text = brcode.encode(code)
    return text, brcode.picture(text)


class Directory:
    def __init__(self, url: str, identity: SpiIdentity, clock: Clock) -> None:
        self._ispb = identity.ispb
        self._client = dict_api.DictClient(
            url, identity.ispb, identity.signer, identity.certificates, clock.now, identity.tls
        )
        self._turns = asyncio.Semaphore(_MAX_LOOKUPS)

    async def close(self) -> None:
        await self._client.close()

    async def owner(self, key: str, payer: Customer, end_to_end_id: str) -> pb.BankAccount:
        async with self._turns:
            try:
                entry = await self._client.lookup(key, payer.tax_id, end_to_end_id)
            except (RequestFailed, Malformed) as failure:
                unknown = _problem(failure) in _UNKNOWN
                raise (errors.PixKeyNotFound if unknown else _failed_call(failure)) from None
        return from_party(entry.owner)

    async def create(self, key: str, customer: Customer, request_id: str) -> facts.PixKeyCreated:
        """Safe to repeat. An empty key asks for a random one."""
        try:
            name = dict_api.owner_name(customer.name, customer.tax_id)
        except Malformed as unspellable:
            raise errors.PixKeyRefused(str(unspellable)) from None
        owner = replace(to_party(customer.address(self._ispb)), name=name)
        entry = dict_api.KeyEntry(key, owner, customer.open_time)
        # The DICT wants a version 4 UUID, but a retry needs the same one, so it comes from a hash.
        request_uuid = UUID(
            int=uuid5(NAMESPACE_OID, f"{customer.account_id} {request_id}").int, version=4
        )
        try:
            created = await self._client.create(entry, request_uuid)
        except (RequestFailed, Malformed) as failure:
            problem = _problem(failure)
            if problem == "EntryAlreadyExists":
                raise errors.PixKeyTaken(by_same_holder=True) from None
            if problem in _TAKEN:
                raise errors.PixKeyTaken from None
            if problem == "EntryLimitExceeded":
                raise errors.PixKeyRefused("this account has all the keys that it may") from None
            if _is_refusal(failure) and problem not in _REFUSALS:
                raise errors.PixKeyRefused(f"the DICT refused this key: {problem}") from None
            raise _failed_change(failure) from None
        return facts.PixKeyCreated(key=created.key, type=key_type(created.key))

    async def delete(self, key: str, reason: DeletionReason) -> None:
        """Safe to repeat."""
        try:
            await self._client.delete(key, reason)
        except (RequestFailed, Malformed) as failure:
            if _problem(failure) != "NotFound":
                raise _failed_change(failure) from None


def _problem(failure: Exception) -> str:
    return failure.problem if isinstance(failure, RequestFailed) else ""


def _is_refusal(failure: Exception) -> bool:
    is_bad_request = isinstance(failure, RequestFailed) and failure.status == 400
    return is_bad_request and _problem(failure) not in _NOT_THE_REQUESTS_FAULT


def _failed_change(failure: Exception) -> Exception:
    """After a 5xx, a timeout or an unreadable answer, the DICT may have made the change."""
    if isinstance(failure, FateUnknown | Malformed):
        return OutcomeUnknown()
    return _failed_call(failure)


def _failed_call(failure: Exception) -> Exception:
    if isinstance(failure, Throttled):
        return errors.DictRateLimited(retry_after_seconds=failure.retry_after_seconds)
    if refusal := _REFUSALS.get(_problem(failure)):
        return refusal()
    if _is_refusal(failure):
        return errors.DictRefused(problem=_problem(failure))
    return Unavailable(f"the DICT is unavailable: {failure}")
