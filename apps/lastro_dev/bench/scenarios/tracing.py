"""`mix` with 1% of it traced, against `mix`. Two stacks take turns, so both meet the same noise."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lastro_dev.bench.measurement import Measurement, Report
from lastro_dev.bench.rig import BenchOptions, open_rig, verify
from lastro_dev.bench.scenarios.mix import pay_in_rounds
from lastro_dev.bench.traffic import FULL_LOAD_ENV, open_traffic

_ONE_PERCENT = {
    "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
    "OTEL_TRACES_SAMPLER_ARG": "0.01",
}
_TRACE_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"


async def run(options: BenchOptions) -> Report:
    span_counts: list[int] = []
    async with (
        _collector(span_counts) as collector_env,
        open_rig(options, FULL_LOAD_ENV) as plain_rig,
        open_rig(options, FULL_LOAD_ENV | _ONE_PERCENT | collector_env) as traced_rig,
        open_traffic(plain_rig) as plain_traffic,
        open_traffic(traced_rig) as traced_traffic,
    ):
        # In this order, a machine that is slowing down or speeding up favours neither.
        first_plain = await pay_in_rounds(plain_traffic)
        first_traced = await pay_in_rounds(traced_traffic)
        second_traced = await pay_in_rounds(traced_traffic)
        second_plain = await pay_in_rounds(plain_traffic)
    verify(sum(span_counts), "the collector gets spans")
    plain, traced = _add(first_plain, second_plain), _add(first_traced, second_traced)
    return traced.report("mix without tracing", plain.rate, spans=sum(span_counts))


def _add(first: Measurement, second: Measurement) -> Measurement:
    return replace(
        second,
        count=first.count + second.count,
        seconds=first.seconds + second.seconds,
        latencies_seconds=first.latencies_seconds + second.latencies_seconds,
        usages=[
            later._replace(cpu_seconds=earlier.cpu_seconds + later.cpu_seconds)
            for earlier, later in zip(first.usages, second.usages, strict=True)
        ],
    )


@asynccontextmanager
async def _collector(span_counts: list[int]) -> AsyncIterator[dict[str, str]]:
    """Counts the spans of each export. Yields the setting that leads to it."""

    async def export(request: ExportTraceServiceRequest, _: object) -> bytes:
        scopes = (scope for each in request.resource_spans for scope in each.scope_spans)
        span_counts.append(sum(len(scope.spans) for scope in scopes))
        return b""

    server = grpc.aio.server()
    methods: dict[str, grpc.RpcMethodHandler[ExportTraceServiceRequest, bytes]] = {
        "Export": grpc.unary_unary_rpc_method_handler(export, ExportTraceServiceRequest.FromString)
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(_TRACE_SERVICE, methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}"}
    finally:
        await server.stop(None)
