"""A balance over time, as steps in a square of side 1,000."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from lastro.accounts.v1.resources_pb2 import Entry
from lastro_console.formats import in_brasilia

_SIDE = 1000
_MOST_BANDS = 5
_TIME_LABELS = 4
# How a time is labelled when the chart spans more than this.
_LAYOUTS = (
    (timedelta(days=4), "%d/%m/%Y"),
    (timedelta(hours=1), "%d/%m %H:%M"),
    (timedelta(), "%H:%M:%S"),
)


@dataclass(frozen=True)
class Chart:
    line: str
    area: str
    levels: list[int]
    """In cents, evenly spaced from the top to the bottom."""
    times: list[str]
    """Evenly spaced from the left to the right."""
    spans: list[tuple[float, float, Entry]]
    """From where to where each entry's balance stood."""


def plot(entries: Sequence[Entry], end: datetime) -> Chart:
    """`entries` are oldest first, and there is at least one."""
    balances = [entries[0].balance_cents - entries[0].amount_cents]
    balances += [entry.balance_cents for entry in entries]
    levels = _levels(min(0, *balances), max(0, *balances))
    moments = [in_brasilia(entry.effective_time) for entry in entries]
    end = max(in_brasilia(end), moments[-1] + timedelta(seconds=1))
    start = moments[0] - (end - moments[0]) / 50
    span = end - start

    def height(cents: int) -> float:
        return round(_SIDE * (levels[0] - cents) / (levels[0] - levels[-1]), 1)

    places = [round(_SIDE * ((moment - start) / span), 1) for moment in moments]
    steps = (f"H{x}V{height(cents)}" for x, cents in zip(places, balances[1:], strict=True))
    line = f"M0 {height(balances[0])}{''.join(steps)}H{_SIDE}"
    layout = next(layout for above, layout in _LAYOUTS if span > above)
    return Chart(
        line=line,
        area=f"{line}V{height(0)}H0Z",
        levels=levels,
        times=[f"{start + span * n / (_TIME_LABELS - 1):{layout}}" for n in range(_TIME_LABELS)],
        spans=list(zip(places, [*places[1:], _SIDE], entries, strict=True)),
    )


def _levels(low: int, high: int) -> list[int]:
    """Round amounts that enclose both."""
    sizes = (digit * 10**power for power in count() for digit in (1, 2, 5))
    size = next(size for size in sizes if high // size + 1 - low // size <= _MOST_BANDS)
    top, bottom = high // size + 1, low // size
    return [band * size for band in range(top, bottom - 1, -1)]
