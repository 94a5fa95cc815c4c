"""`mix` with 1% of it traced, against `mix`. Two stacks take turns, so both meet the same noise."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lastro_dev.bench.rig import Report, Rig, Run, open_rig, verify
from lastro_dev.bench.scenarios.mix import pay_in_rounds
from lastro_dev.bench.traffic import NO_TOKEN_BUCKET, open_traffic

ENV = NO_TOKEN_BUCKET
_ONE_PERCENT = {
    "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
    "OTEL_TRACES_SAMPLER_ARG": "0.01",
}
_TRACE_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"


async def run(rig: Rig) -> Report:
    plain, traced, span_counts = Run(), Run(), list[int]()
    async with (
        _collector(span_counts) as collecting,
        open_rig(rig.seconds, rig.size, ENV | _ONE_PERCENT | collecting) as tracing_rig,
        open_traffic(rig) as plain_traffic,
        open_traffic(tracing_rig) as traced_traffic,
    ):
        turns = [(plain, plain_traffic), (traced, traced_traffic)]
        for total, traffic in turns + turns[::-1]:
            spell = await pay_in_rounds(traffic)
            total.count += spell.count
            total.seconds += spell.seconds
            total.latencies_seconds += spell.latencies_seconds
            total.processes = spell.processes
    verify(sum(span_counts), "the collector gets spans")
    return traced.report("mix without tracing", plain.rate, spans=sum(span_counts))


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
