import asyncio
import socket

import pytest

from lastro_dev.stack.child import StackFailed
from lastro_dev.stack.options import StackSettings
from lastro_dev.stack.programs import stores_dir
from lastro_runtime.rpc.server import Server
from tests.support import CommandLine


async def test_a_wrong_setting_is_named_without_a_traceback(tmp_path):
    urls = {"LASTRO_DATABASE_OWNER_URL": "nonsense", "LASTRO_DATABASE_URL": "//app@127.0.0.1/x"}
    cases = [
        ({"LASTRO_STACK_PREFIX": "Bad"}, ["up"], "LASTRO_STACK_PREFIX"),
        ({"LASTRO_CACHED_KEYS": "-1"}, ["serve", "accounts"], "LASTRO_CACHED_KEYS"),
        (urls, ["migrate", "accounts"], "invalid DSN"),
    ]

    runs = await asyncio.gather(*(CommandLine(tmp_path, **env)(*typed) for env, typed, _ in cases))

    for run, (_, _, cause) in zip(runs, cases, strict=True):
        assert run.code == 2 and cause in run.err and "Traceback" not in run.err


async def test_an_address_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(OSError, match=f"cannot listen on {address}"):
            await Server().start(address)


async def test_a_failed_install_says_how_to_do_without_it(tmp_path, monkeypatch):
    async def offline(*_, **__):
        raise RuntimeError("no route")

    monkeypatch.setattr("rattler.solve", offline)
    with pytest.raises(StackFailed, match=r"no route\n.*LASTRO_STACK_BIN_DIR"):
        await stores_dir(StackSettings(cache_dir=tmp_path, bin_dir=None))
