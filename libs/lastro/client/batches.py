"""A call to a `batch_` method, whose items are each retried under their own request id."""

from collections.abc import Sequence
from typing import Any

from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from lastro.client.retries import is_worth_retrying, settles_earlier_attempts
from lastro.client.splitting import part_of
from lastro.errors import DOMAIN, LastroError, OutcomeUnknown


class BatchCall:
    def __init__(self, request: Any, request_ids: Sequence[str]) -> None:
        self._request = request
        self._request_ids = request_ids
        self._response: Any = None
        self._pending = list(range(len(request_ids)))
        """The indexes of the items that the next attempt carries."""
        self._maybe_done: set[int] = set()
        self._call_error: LastroError | None = None

    def next_request(self) -> Any:
        if len(self._pending) == len(self._request_ids):
            return self._request
        return part_of(self._request, self._pending)

    def take_response(self, response: Any) -> bool:
        """Returns whether any item is worth another attempt."""
        sent, self._pending = self._pending, []
        if self._response is None:
            self._response = response
        else:
            for index, result in zip(sent, response.results, strict=True):
                self._response.results[index].CopyFrom(result)
        for index, result in zip(sent, response.results, strict=True):
            if result.HasField("error"):
                self._note_error(index, LastroError.from_status(result.error))
        return bool(self._pending)

    def take_error(self, error: LastroError) -> bool:
        """For an attempt that failed as a whole. Returns whether another is worth making."""
        self._call_error = error
        if isinstance(error, OutcomeUnknown):
            self._maybe_done.update(self._pending)
        if self._response is not None:
            for index in self._pending:
                self._set_error(index, error.to_status(), settled=False)
        return is_worth_retrying(error)

    def finish(self) -> Any:
        """The result of every item. Raises only if no attempt was answered item by item."""
        if self._response is not None or self._call_error is None:
            return self._response
        error = OutcomeUnknown() if self._maybe_done else self._call_error
        error.details["request_id"] = ",".join(self._request_ids)
        error.request_ids = tuple(self._request_ids)
        if error is self._call_error:
            raise error
        raise error from self._call_error

    def _note_error(self, index: int, error: LastroError) -> None:
        if isinstance(error, OutcomeUnknown):
            self._maybe_done.add(index)
        if is_worth_retrying(error):
            self._pending.append(index)
        status = self._response.results[index].error
        self._set_error(index, status, settled=settles_earlier_attempts(error))

    def _set_error(self, index: int, status: Status, *, settled: bool) -> None:
        """`settled` says that this error proves that no earlier attempt took effect."""
        if index in self._maybe_done and not settled:
            status = OutcomeUnknown().to_status()
        named = _with_request_id(status, self._request_ids[index])
        self._response.results[index].error.CopyFrom(named)


def _with_request_id(status: Status, request_id: str) -> Status:
    """Keeps its code and other details, which a client older than the service may not know."""
    named, info = Status(code=status.code, message=status.message), ErrorInfo(domain=DOMAIN)
    others = [detail for detail in status.details if not detail.Unpack(info)]
    info.metadata["request_id"] = request_id
    named.details.add().Pack(info)
    named.details.extend(others)
    return named
