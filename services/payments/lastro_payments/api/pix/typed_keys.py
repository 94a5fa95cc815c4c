"""Spells a request's Pix key one way, so that a retry typed another way is still a retry."""

import re
from copy import copy

from lastro.errors import InvalidRequest
from lastro.payments.v1 import payments_pb2 as pb
from lastro.payments.v1.resources_pb2 import PIX_KEY_TYPE_EVP
from lastro.tax_ids import is_tax_id
from lastro_payments.adapters.pix.directory import clean_key
from lastro_payments.store.payment_log import PaymentLog
from lastro_runtime.domain import CallContext, Command
from lastro_runtime.rpc.handlers import bind_request_id

_Request = pb.SendPixRequest | pb.CreatePixKeyRequest | pb.DeletePixKeyRequest


async def spell_key(payment_log: PaymentLog, log_key: str, request: _Request) -> None:
    """`log_key` keeps the request's outcome. Call it once the other fields are canonical."""
    typed, stated = request.key, request.key_type
    request.ClearField("key_type")  # The key's spelling will say it.
    if not typed:
        if stated and not (stated == PIX_KEY_TYPE_EVP and type(request) is pb.CreatePixKeyRequest):
            raise InvalidRequest("key_type goes only with a key")
        return
    # An earlier release dropped all of a key's punctuation. If it stored this request, that
    # spelling is kept, so that the retry's digest still matches.
    request.key = re.sub(r"[\s()./-]", "", typed).upper()
    may_be_stored = not stated and (request.key.startswith("+") or is_tax_id(request.key))
    try:
        key = clean_key(typed, stated)
    except InvalidRequest:
        if may_be_stored and await _is_stored(payment_log, log_key, request):
            return
        raise
    if not (
        may_be_stored and key != request.key and await _is_stored(payment_log, log_key, request)
    ):
        request.key = key


async def _is_stored(payment_log: PaymentLog, log_key: str, request: _Request) -> bool:
    outcome = await payment_log.outcome(log_key, request.request_id)
    asked: Command[None] = bind_request_id(
        Command([log_key], lambda _: None), copy(request), CallContext()
    )
    return outcome is not None and outcome.digest == asked.digest
