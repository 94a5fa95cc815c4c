"""Calls to services whose failure spoils only one panel of a page, which then says why."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal, TypeVar

from lastro.errors import InvalidRequest, LastroError, NotFound, Transient

T = TypeVar("T")


@dataclass(frozen=True)
class Missing:
    """In place of a service's answer. It is falsy, so `if answer` tests for a real one."""

    service: str
    refusal: str = ""
    """Empty if the service did not answer at all."""

    def __bool__(self) -> Literal[False]:
        return False


async def ask(service: str, call: Awaitable[T]) -> T | Missing:
    try:
        return await call
    except (NotFound, InvalidRequest):
        raise
    except LastroError as error:
        return Missing(service, "" if isinstance(error, Transient) else error.message)


async def find(service: str, call: Awaitable[T]) -> T | Missing | None:
    """None if the service says that there is no such thing."""
    try:
        return await ask(service, call)
    except NotFound:
        return None
