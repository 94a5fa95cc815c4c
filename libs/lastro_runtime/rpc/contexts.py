"""Who a call is for: what its headers say, and what the items of a batch say for themselves."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from google.protobuf.descriptor import MethodDescriptor

from lastro.client.headers import CALLER, FORWARDED, PERSON, PERSON_OF_EACH_ITEM, TRACEPARENT
from lastro.errors import BackOfficeOnly, InvalidRequest, Rejected
from lastro.people import canonical_person
from lastro_runtime.domain import CallContext, pack_trace
from lastro_runtime.rpc.policy import AccessPolicy, granted_as
from lastro_runtime.rpc.validation import has_field

_MAX_NAME_LENGTH = 128

Headers = Mapping[str, Any]


def caller_in(headers: Headers) -> str:
    return unquote(headers.get(CALLER, ""))


class CallContextReader:
    """For one method. A customer gets no further than the policy says."""

    def __init__(self, method: MethodDescriptor, service: str, policy: AccessPolicy) -> None:
        self._method = method.name
        self._back_office = policy.back_office
        self._back_office_only = policy.is_back_office_only(service, granted_as(method))

    def read(self, headers: Headers, caller: str, request: Any, *, by_replica: bool) -> CallContext:
        """`by_replica` says whether the call may have been forwarded."""
        _require_printable(caller)
        person = unquote(headers.get(PERSON, ""))
        if has_item_contexts(request):
            if person not in ("", PERSON_OF_EACH_ITEM):
                raise InvalidRequest("name the people in contexts or in lastro-person, not in both")
            if len(request.contexts) != len(request.requests):
                raise InvalidRequest("contexts must have one entry for each of the requests")
            person = ""
        context = CallContext(
            caller,
            back_office=caller in self._back_office,
            forwarded=by_replica and FORWARDED in headers,
        )
        return self._act_for(context, person, headers.get(TRACEPARENT, ""))

    def read_items(self, batch: Any, call: CallContext) -> Sequence[CallContext | Rejected]:
        """Each item's context, or why it has none."""
        if not has_item_contexts(batch):
            return [call] * len(batch.requests)
        contexts: list[CallContext | Rejected] = []
        for item in batch.contexts:
            try:
                contexts.append(self._act_for(call, item.person, item.traceparent))
            except Rejected as error:
                contexts.append(error)
        return contexts

    def _act_for(self, call: CallContext, typed_person: str, traceparent: str) -> CallContext:
        _require_printable(typed_person)
        person = canonical_person(typed_person)
        if typed_person and not person:  # Or it would act with the caller's own, wider, authority.
            raise InvalidRequest("lastro-person is blank: name a person, or leave it out")
        trace = (traceparent and pack_trace(traceparent)) or call.trace
        context = CallContext(call.caller, person, trace, call.back_office, call.forwarded)
        if context.customer and self._back_office_only:
            raise BackOfficeOnly(method=self._method)
        return context


def has_item_contexts(request: Any) -> bool:
    return has_field(request.DESCRIPTOR, "contexts") and bool(request.contexts)


def _require_printable(name: str) -> None:
    if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidRequest(
            f"lastro-caller and lastro-person take up to {_MAX_NAME_LENGTH} printable characters"
        )
