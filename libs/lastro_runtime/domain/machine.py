"""Lifecycles declared as tables."""

from collections.abc import Mapping
from typing import Generic, TypeVar

State = TypeVar("State")
Event = TypeVar("Event")


class IllegalTransition(Exception):
    """A programmer's error: code that expects to be too late asks `allows` first."""


class Machine(Generic[State, Event]):
    def __init__(self, table: Mapping[tuple[State, Event], State]) -> None:
        self.table = table

    def allows(self, state: State, event: Event) -> bool:
        return (state, event) in self.table

    def next(self, state: State, event: Event) -> State:
        if not self.allows(state, event):
            raise IllegalTransition(f"{event!r} cannot happen in {state!r}")
        return self.table[state, event]
