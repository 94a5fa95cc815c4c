"""The payments' state machines, laid out for drawing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from lastro.payments import states
from lastro.payments.v1.payments_pb2 import PaymentGroup
from lastro.payments.v1.resources_pb2 import DIRECTION_IN, DIRECTION_OUT, Direction, PaymentState
from lastro_console.filters import link_to_payments
from lastro_console.payment_status import tone

WIDTH, HEIGHT = 118, 66
_GAP_ALONG, _GAP_ACROSS, _MARGIN, _CLEARANCE = 24, 34, 22, 3

Point = tuple[float, float]

# A state, its place (along, across), and where it leads. Tests hold these to payments' own tables.
# The moves to INDETERMINATE that only a restored log makes are left out.
MACHINES: dict[Direction.ValueType, dict[str, tuple[int, int, str]]] = {
    DIRECTION_OUT: {
        "INITIATED": (0, 0, "VALIDATED SCHEDULED"),
        "VALIDATED": (1, 0, "RESERVED REJECTED"),
        "RESERVED": (2, 0, "SENT SETTLED REJECTED"),
        "SENT": (3, 0, "SETTLED REJECTED INDETERMINATE"),
        "SETTLED": (4, 0, "PARTIALLY_RETURNED RETURNED"),
        "PARTIALLY_RETURNED": (5, 0, "RETURNED"),
        "SCHEDULED": (0, 1, "VALIDATED CANCELLED REJECTED"),
        "CANCELLED": (1, 1, ""),
        "REJECTED": (2, 1, ""),
        "INDETERMINATE": (3, 1, "SETTLED REJECTED"),
        "RETURNED": (5, 1, ""),
    },
    DIRECTION_IN: {
        "RECEIVED": (0, 0, "ACCEPTED SETTLED REJECTED"),
        "ACCEPTED": (1, 0, "SETTLED REJECTED INDETERMINATE"),
        "SETTLED": (2, 0, "CREDITED BLOCKED"),
        "CREDITED": (3, 0, "PARTIALLY_RETURNED RETURNED"),
        "PARTIALLY_RETURNED": (4, 0, "RETURNED"),
        "REJECTED": (0, 1, ""),
        "INDETERMINATE": (1, 1, "SETTLED REJECTED"),
        "BLOCKED": (3, 1, "CREDITED RETURNED"),
        "RETURNED": (4, 1, ""),
    },
}


@dataclass(frozen=True)
class Box:
    state: str
    corner: Point
    count: int
    oldest_age: timedelta
    tone: str
    link: str


@dataclass(frozen=True)
class Diagram:
    size: Point
    boxes: list[Box]
    arrows: list[str]
    """As SVG paths."""


def draw(
    direction: Direction.ValueType,
    groups: Iterable[PaymentGroup],
    stuck_after: timedelta,
    *,
    upright: bool,
) -> Diagram:
    """`upright` runs it down the page, for a narrow screen."""
    machine = MACHINES[direction]
    own = [group for group in groups if group.direction == direction]
    corners = {
        name: _corner(along, across, upright) for name, (along, across, _) in machine.items()
    }
    boxes = []
    for name, corner in corners.items():
        state = PaymentState.Value(f"PAYMENT_STATE_{name}")
        here = [group for group in own if group.state == state]
        count = sum(group.count for group in here)
        oldest = max((group.oldest_age.ToTimedelta() for group in here), default=timedelta())
        shade = tone(name) if count else "empty"
        if count and is_moving(direction, state) and state != states.INDETERMINATE:
            shade = "stuck" if oldest > stuck_after else "busy"
        recent = states.is_at_rest(direction, state) and state != states.BLOCKED
        link = link_to_payments(name, direction=direction, recent=recent)
        boxes.append(Box(name, corner, count, oldest, shade, link))
    last = 5 if not upright else max(along for along, _, _ in machine.values())
    right, bottom = _corner(last, 1, upright)
    margins = (_MARGIN, 1) if upright else (1, _MARGIN)
    size = right + WIDTH + margins[0], bottom + HEIGHT + margins[1]
    return Diagram(size, boxes, list(_arrows(direction, corners, upright)))


def is_moving(direction: Direction.ValueType, state: states.State) -> bool:
    """Whether it should leave this state within moments."""
    return not states.is_at_rest(direction, state) and state != states.SCHEDULED


def _corner(along: int, across: int, upright: bool) -> Point:
    if upright:
        return _MARGIN + across * (WIDTH + _GAP_ACROSS), 1 + along * (HEIGHT + _GAP_ALONG)
    return 1 + along * (WIDTH + _GAP_ALONG), _MARGIN + across * (HEIGHT + _GAP_ACROSS)


def _arrows(
    direction: Direction.ValueType, corners: dict[str, Point], upright: bool
) -> Iterator[str]:
    machine = MACHINES[direction]
    centres = {name: (x + WIDTH / 2, y + HEIGHT / 2) for name, (x, y) in corners.items()}
    for name, (along, across, targets) in machine.items():
        for target in targets.split():
            start, end = centres[name], centres[target]
            if machine[target][0] - along > 1:
                yield _detour(start, end, 1 if across else -1, upright)
            else:
                yield "M{:g} {:g}L{:g} {:g}".format(*_edge(start, end), *_edge(end, start))


def _edge(centre: Point, towards: Point) -> Point:
    """Where an arrow meets a box: the middle of a side, or a corner."""
    across, down = ((to > at) - (to < at) for at, to in zip(centre, towards, strict=True))
    gap = -1 if across and down else _CLEARANCE
    return centre[0] + across * (WIDTH / 2 + gap), centre[1] + down * (HEIGHT / 2 + gap)


def _detour(start: Point, end: Point, side: int, upright: bool) -> str:
    """Around the box that lies between the two."""
    x, y = (side, 0) if upright else (0, side)
    first, last = (_edge(point, (point[0] + x, point[1] + y)) for point in (start, end))
    out = side * (_MARGIN - 2 * _CLEARANCE)
    if upright:
        return f"M{first[0]:g} {first[1]:g}h{out}V{last[1]:g}h{-out}"
    return f"M{first[0]:g} {first[1]:g}v{out}H{last[0]:g}v{-out}"
