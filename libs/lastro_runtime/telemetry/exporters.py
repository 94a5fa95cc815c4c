"""OpenTelemetry's sampler, resource and exporters, as the `OTEL_*` variables describe them."""

import os
from collections.abc import Iterable
from importlib.metadata import entry_points, version
from typing import NamedTuple

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import SpanProcessor, SynchronousMultiSpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import Sampler

_OTLP = {"grpc": "otlp_proto_grpc", "http/protobuf": "otlp_proto_http"}
# One traced batch of 500 payments makes its thousands of spans at once.
_QUEUED_SPANS = 16_384


class Pipeline(NamedTuple):
    sampler: Sampler
    resource: Resource
    processor: SpanProcessor


def open_pipeline(service: str, exporters: Iterable[str]) -> Pipeline:
    ours = {
        "service.name": service,
        "service.namespace": "lastro",
        "service.version": version("lastro"),
    }
    resource = Resource.create(ours).merge(OTELResourceDetector().detect())
    os.environ.setdefault("OTEL_BSP_MAX_QUEUE_SIZE", str(_QUEUED_SPANS))
    processor = SynchronousMultiSpanProcessor()  # type: ignore[no-untyped-call]
    for name in exporters:
        processor.add_span_processor(BatchSpanProcessor(_exporter(name)))
    sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler
    return Pipeline(sampler, resource, processor)


def _exporter(name: str) -> SpanExporter:
    plugin = {"zipkin": "zipkin_json"}.get(name, name)
    if name == "otlp":
        general = os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "grpc"
        protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or general
        if protocol not in _OTLP:
            raise ValueError(f"the OTLP protocol {protocol!r} is not one of: {', '.join(_OTLP)}")
        plugin = _OTLP[protocol]
    installed = entry_points(group="opentelemetry_traces_exporter")
    if plugin not in installed.names:
        raise ValueError(f"OTEL_TRACES_EXPORTER: no exporter named {plugin!r} is installed")
    exporter: SpanExporter = installed[plugin].load()()
    return exporter
