import os
import random
import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext
from lastro_runtime.telemetry.exporters import open_pipeline
from lastro_runtime.telemetry.spans import ExportingTracer
from lastro_runtime.telemetry.tracing import chosen_exporters
from tests.observability.receiver import Receiver
from tests.support import eventually

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1"}


@pytest.fixture
def configure(monkeypatch):
    def configure(*exporters, **env):
        for name, value in {"OTEL_BSP_MAX_QUEUE_SIZE": "2048", **env}.items():
            monkeypatch.setenv(name, value)
        return ExportingTracer(open_pipeline("accounts", exporters), Clock())

    return configure


@pytest.mark.parametrize(
    ("env", "chosen"),
    [
        ({}, []),
        (ENDPOINT, ["otlp"]),
        ({"OTEL_TRACES_EXPORTER": "otlp, Zipkin"}, ["otlp", "zipkin"]),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, []),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, []),
    ],
)
def test_the_standard_variables_choose_the_exporters(env, chosen):
    assert chosen_exporters(env) == chosen


def test_an_exporter_or_protocol_that_does_not_exist_is_named(configure):
    with pytest.raises(ValueError, match="'otpl'"):
        configure("otpl")
    with pytest.raises(ValueError, match="'http/json' is not one of: grpc, http/protobuf"):
        configure("otlp", OTEL_EXPORTER_OTLP_PROTOCOL="http/json")


def test_the_sampler_gives_each_item_one_chance(configure):
    tracer = configure(
        OTEL_TRACES_SAMPLER="parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG="0.01"
    )
    random.seed(1)
    assert 70 < sum(bool(tracer.start("item", CallContext()).trace) for _ in range(10_000)) < 130
    assert not any(tracer.start("item", CallContext("cards")).trace for _ in range(1_000))


def test_a_sampler_that_overrules_the_caller_leaves_its_facts_unsampled(configure):
    span = configure(OTEL_TRACES_SAMPLER="always_off").serve("call", CallContext(trace=b"\1" * 25))
    assert span.trace == b"\1" * 24 + b"\0"


async def test_otlp_goes_over_http_too_under_the_name_given(configure):
    async def receive(request):
        await receiver.Export(ExportTraceServiceRequest.FromString(await request.read()), None)
        return web.Response()

    receiver = Receiver()
    async with RawTestServer(receive) as server:
        tracer = configure(
            "otlp",
            OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf",
            OTEL_EXPORTER_OTLP_ENDPOINT=str(server.make_url("")),
            OTEL_SERVICE_NAME="ledger",
            OTEL_BSP_SCHEDULE_DELAY="10",
        )
        tracer.start("item", CallContext())
        (span,) = await eventually(lambda: receiver.spans)
    tracer.close()
    assert span[:2] == ("ledger", "item")


def test_nothing_of_tracing_is_loaded_without_an_exporter():
    program = """
import sys, lastro
assert not dict(lastro.Bank().session.metadata) and "opentelemetry" not in sys.modules
import lastro_accounts.main
from lastro_runtime import clock
from lastro_runtime.telemetry import tracing
tracing.configure("accounts", clock.Clock())
assert not {"opentelemetry.sdk.trace", "opentelemetry.exporter"} & sys.modules.keys()
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    assert subprocess.run([sys.executable, "-c", program], env=env).returncode == 0
