"""The process's tracer, which does nothing until an exporter is set.

Work is batched, so a trace cannot follow a call stack. Instead each fact stores the trace context
of its cause, and spans are made afterwards, from what was committed.
"""

import os
from collections.abc import Mapping

from lastro_runtime.clock import Clock
from lastro_runtime.telemetry.tracer import Attributes, Span, Tracer

__all__ = ["Attributes", "Span", "Tracer", "chosen_exporters", "configure", "tracer"]

tracer = Tracer()


def configure(service: str, clock: Clock) -> Tracer:
    global tracer
    if exporters := chosen_exporters(os.environ):
        from lastro_runtime.telemetry.exporters import open_pipeline
        from lastro_runtime.telemetry.spans import ExportingTracer

        tracer = ExportingTracer(open_pipeline(service, exporters), clock)
    return tracer


def chosen_exporters(env: Mapping[str, str]) -> list[str]:
    """As the standard has it, except that with nothing set there is none."""
    if env.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    if named := env.get("OTEL_TRACES_EXPORTER", "").lower().replace(",", " ").split():
        return [name for name in named if name != "none"]
    endpoints = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
    return ["otlp"] if any(map(env.get, endpoints)) else []
