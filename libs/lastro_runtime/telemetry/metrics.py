"""What every service exposes to Prometheus. No label ever holds personal data."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

import prometheus_client
from prometheus_client import Counter, Gauge, Histogram, Metric
from prometheus_client.registry import Collector

from lastro.ids import PARTITIONS
from lastro_runtime.domain import Record

SERVING = Gauge("lastro_serving", "1 for each process that is up.")
RPC_REQUESTS = Counter(
    "lastro_rpc_requests", "Requests by status code. A batch counts each item.", ["method", "code"]
)
RPC_SECONDS = Histogram(
    "lastro_rpc_seconds",
    "Time to answer a call. Streams are left out.",
    ["method"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
CONSUMER_LAG_SECONDS = Gauge(
    "lastro_consumer_lag_seconds",
    "How long ago a consumer was last known to have handled everything; up to 1 at rest.",
    ["consumer"],
)
CONSUMER_HALTED = Gauge(
    "lastro_consumer_halted", "1 if a consumer has stopped and needs a person.", ["consumer"]
)
FENCED = Gauge("lastro_log_fenced", "1 while the log lacks facts that others have read.")
PARKED_FACTS = Gauge("lastro_parked_facts", "Facts waiting for a redrive.", ["consumer"])
REHYDRATION_SECONDS = Histogram(
    "lastro_rehydration_seconds",
    "Time to load one key that was not in the cache.",
    buckets=(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 1),
)
VERSION_CONFLICTS = Counter(
    "lastro_version_conflicts", "Commands whose expected_version was wrong.", ["shard"]
)
COMMANDS = Counter("lastro_commands", "Commands that recorded facts.", ["shard"])
PARTITION_OWNED = Gauge(
    "lastro_partition_owned", "1 if this replica owns the partition.", ["partition"]
)
LOG_LINES_LOST = Counter(
    "lastro_log_lines_lost", "Application log lines that could not be written."
)

rpc_requests, rpc_seconds = cache(RPC_REQUESTS.labels), cache(RPC_SECONDS.labels)
_commands = cache(COMMANDS.labels)


def count_commands(partition: int, records: Iterable[Record]) -> None:
    # Only a command's first fact has a digest.
    _commands(partition).inc(sum(1 for record in records if record.digest))


def show_owned(partitions: Collection[int]) -> None:
    for partition in range(PARTITIONS):
        PARTITION_OWNED.labels(partition).set(partition in partitions)


def expose(service: str, host: str, port: int) -> None:
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    SERVING.set(1)
    # Each series starts at zero, since Prometheus's rate() misses a series' first value.
    for shard in range(PARTITIONS):
        VERSION_CONFLICTS.labels(shard)
        COMMANDS.labels(shard)
    registry = prometheus_client.CollectorRegistry()
    registry.register(_WithServiceLabel(service))
    prometheus_client.start_http_server(port, host, registry)


class _WithServiceLabel(Collector):
    """Each series says whose it is, so that rules and dashboards fit any scrape configuration."""

    def __init__(self, service: str) -> None:
        self._label = {"context": service}

    def collect(self) -> Iterator[Metric]:
        for metric in prometheus_client.REGISTRY.collect():
            metric.samples = [s._replace(labels=s.labels | self._label) for s in metric.samples]
            yield metric
