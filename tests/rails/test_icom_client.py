"""What the sandbox never does, played by a scripted server."""

import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from lastro_rails import spi
from lastro_rails.http import FateUnknown, NotStored, tls_if_set
from lastro_rails.icom import IcomClient, TokenBucket, cost
from tests.rails.specimens import BODIES, US


@asynccontextmanager
async def scripted(*responses):
    paths, left = [], list(responses)

    async def answer(request):
        paths.append(request.path_qs)
        if (response := left.pop(0)) is None:
            request.transport.close()
        return response or web.Response()

    async with RawTestServer(answer) as server, IcomClient(str(server.make_url("")), US) as client:
        yield client, paths


def test_half_of_a_links_tls_settings_is_refused_rather_than_ignored(tmp_path):
    assert tls_if_set(None, None) is None
    for files in ((tmp_path / "ca.pem", None), (None, tmp_path / "key.pem")):
        with pytest.raises(ValueError, match="a key file and an authorities file"):
            tls_if_set(*files)


async def test_a_refused_connection_stored_nothing():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with IcomClient(f"http://127.0.0.1:{deaf.getsockname()[1]}", US) as client:
            with pytest.raises(NotStored):
                await client.send([b"<a/>"])


@pytest.mark.parametrize("status", [None, 201, 307])
async def test_a_send_without_a_receipt_has_an_unknown_fate_and_is_not_repeated(status):
    response = status and web.Response(status=status, headers={"Location": "/again"})
    async with scripted(response) as (client, paths):
        with pytest.raises(FateUnknown):
            await client.send([b"<a/>"])
    assert len(paths) == 1


async def test_only_the_path_of_an_absolute_pull_next_is_followed():
    async with scripted() as (other, others_paths):
        following = {"PI-Pull-Next": f"{other._url}/next?a=1"}
        answers = web.Response(status=204, headers=following), web.Response(status=204)
        async with scripted(*answers) as (client, paths):
            stream = client.stream()
            assert await stream.read() == await stream.read() == []
    assert (paths[1], others_paths) == ("/next?a=1", [])


async def test_a_body_that_cannot_be_opened_is_handed_over_whole():
    headers = {"Content-Encoding": "gzip", "PI-ResourceId": "id"}
    async with scripted(web.Response(body=b"not gzip", headers=headers)) as (client, _):
        assert await client.stream().read() == [("id", b"not gzip")]


def test_the_bucket_goes_into_debt_and_refills_up_to_its_size():
    seconds = 0
    bucket = TokenBucket(10, 5, lambda: seconds)
    bucket.spend(20)
    assert (bucket.wait_seconds(), bucket.wait_seconds(queued_tokens=5)) == (2, 3)
    seconds = 100
    assert (bucket.wait_seconds(10), bucket.wait_seconds(15)) == (0, 1)


def test_a_status_costs_a_fifth_of_a_payment():
    assert [cost(body) for body in (BODIES[0], BODIES[3], spi.EchoRequest("x"))] == [2, 0.6, 1]
