"""What one timed load did, and how it is reported."""

from dataclasses import dataclass, field
from typing import Any

from lastro_dev.bench.usage import Usage

Report = dict[str, Any]


@dataclass
class Measurement:
    replicas: int = 1
    callers: int = 0
    items_per_call: int = 0
    count: int = 0
    """Of items: payments, transfers or facts."""
    late_purchase_count: int | None = None
    seconds: float = 0
    latencies_seconds: list[float] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)
    minutes: list[dict[str, int]] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self.count / self.seconds

    @property
    def cpu_seconds(self) -> float:
        """Of every process, with PostgreSQL, the sandbox and the load generator."""
        return sum(usage.cpu_seconds for usage in self.usages)

    @property
    def busiest_replica(self) -> Usage:
        replicas = (usage for usage in self.usages if usage.is_replica)
        return max(replicas, key=lambda usage: usage.cpu_seconds)

    def microseconds_each(self, cpu_seconds: float) -> float:
        return round(cpu_seconds * 1e6 / max(self.count, 1), 1)

    def report(self, baseline: str, baseline_rate: float, **more: object) -> Report:
        return {
            "rate": round(self.rate),
            "baseline": baseline,
            "baseline_rate": round(baseline_rate),
            "ratio": round(self.rate / baseline_rate, 2),
            **more,
            **self.details(),
        }

    def details(self) -> Report:
        return {
            "rate": round(self.rate),
            "replicas": self.replicas,
            "count": self.count,
            "seconds": round(self.seconds, 1),
            "offered_load": self._offered_load(),
            "late_purchases": self.late_purchase_count,
            "latency_ms": percentiles_ms(self.latencies_seconds),
            "cpu": {
                "cores_used": round(self.cpu_seconds / self.seconds, 2),
                "all_us_each": self.microseconds_each(self.cpu_seconds),
                "busiest_service": self.busiest_replica.name,
                "busiest_service_us_each": self.microseconds_each(self.busiest_replica.cpu_seconds),
            },
            "processes": self.processes(),
            "minutes": self.minutes,
        }

    def processes(self) -> list[Report]:
        return [
            {
                "name": usage.name,
                "cpu_seconds": round(usage.cpu_seconds, 1),
                "cpu_us_each": self.microseconds_each(usage.cpu_seconds),
                "peak_mb": usage.peak_bytes // 2**20,
            }
            for usage in self.usages
        ]

    def _offered_load(self) -> Report | None:
        if not self.callers:  # A job, such as a rebuild, sets its own pace.
            return None
        return {
            "callers": self.callers,
            "items_per_call": self.items_per_call,
            "items_in_flight": self.callers * self.items_per_call,
        }


def percentiles_ms(latencies_seconds: list[float]) -> dict[str, float]:
    if not latencies_seconds:
        return {}
    ordered = sorted(latencies_seconds)
    return {f"p{n}": round(ordered[len(ordered) * n // 100] * 1000, 1) for n in (50, 95, 99)}
