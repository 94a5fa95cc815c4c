"""Our clock against the SPI's. It times payments by its own clock, so drift makes them late."""

from datetime import datetime, timedelta

from prometheus_client import Gauge

CLOCK_SKEW_SECONDS = Gauge(
    "lastro_spi_clock_skew_seconds",
    "The least by which our clock is ahead of the SPI's, by the last echo. Negative if behind.",
    ["channel"],
)


def skew_seconds(stamp: datetime, now: datetime, round_trip: timedelta) -> float:
    """The SPI stamped its reply during the round trip, so only what falls outside it is skew."""
    return (min(max(stamp, now - round_trip), now) - stamp).total_seconds()
