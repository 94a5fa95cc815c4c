import asyncio
import shutil
import ssl
from datetime import timedelta

import pytest

from lastro import tls
from lastro.bank import Bank
from lastro.errors import Unavailable
from lastro.tls import BadCertificate, Identity
from lastro_dev.stack.authority import Authority
from lastro_runtime.addresses import require_loopback
from lastro_runtime.rpc.tls import listener_context
from tests.platform.servers import serving


@pytest.fixture(autouse=True)
def prompt_reload(monkeypatch):
    monkeypatch.setattr(tls, "CHECK_SECONDS", 0)


@pytest.fixture
def old(tmp_path):
    return Authority(tmp_path / "old")


@pytest.fixture
def new(tmp_path):
    return Authority(tmp_path / "new")


def replace(folder, renewed):
    shutil.copytree(renewed, folder, dirs_exist_ok=True)


async def test_server_and_client_move_to_a_new_authority_without_dropping_a_call(old, new):
    ours, theirs = old.issue("accounts"), old.issue("audit")
    arrived, released = asyncio.Event(), asyncio.Event()

    async def hold_the_first():
        if not arrived.is_set():
            arrived.set()
            await released.wait()

    async with (
        serving(ours, gate=hold_the_first) as address,
        Bank({"accounts": address}, tls_dir=theirs, retry=False, timeout_seconds=60) as bank,
    ):
        in_flight = asyncio.create_task(bank.accounts.get_progress())
        await arrived.wait()
        replace(ours, new.issue("accounts"))
        async with Bank({"accounts": address}, tls_dir=theirs, timeout_seconds=0.3) as outdated:
            with pytest.raises(Unavailable):
                await outdated.accounts.get_progress()

        replace(theirs, new.issue("audit"))
        await bank.accounts.get_progress()
        assert len(bank.session.connections.to("accounts").connection._users) == 2
        released.set()
        await in_flight
        assert len(bank.session.connections.to("accounts").connection._users) == 1


async def test_a_tcp_listener_follows_its_files(old, new):
    ours, outdated = old.issue("gateway"), old.issue("network")

    async def greet(_, writer):
        writer.write(b"hello")
        writer.close()

    async def greeting(folder, trusted):
        context = ssl.create_default_context(cafile=trusted.certificate_file)
        context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        try:
            reader, writer = await asyncio.open_connection(*address, ssl=context)
            heard = await reader.read()
        except OSError:
            return b""
        writer.close()
        return heard

    context = listener_context(Identity.in_folder(ours))
    async with await asyncio.start_server(greet, "127.0.0.1", 0, ssl=context) as server:
        address = server.sockets[0].getsockname()
        assert await greeting(outdated, old) == b"hello"

        replace(ours, new.issue("gateway"))

        assert await greeting(new.issue("network"), new) == b"hello"
        assert await greeting(outdated, new) == b""


def test_a_renewal_that_is_half_written_is_not_used(old, new):
    folder, renewed = old.issue("accounts"), new.issue("accounts")
    identity = Identity.in_folder(folder)
    before = identity.current()

    (folder / "tls.key").unlink()
    assert identity.current() is before
    shutil.copy(renewed / "tls.key", folder)
    assert identity.current() is before
    shutil.copy(renewed / "tls.crt", folder)
    assert identity.current().certificate == (renewed / "tls.crt").read_bytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder, _: (folder / "ca.crt").unlink(), r"ca\.crt .* No such file"),
        (lambda folder, _: (folder / "tls.crt").write_text("?"), r"tls\.crt .* no PEM certificate"),
        (lambda folder, _: (folder / "tls.key").write_text(""), r"tls\.key .* no PEM key"),
        (lambda folder, ca: shutil.copy(ca.issue("b") / "tls.key", folder), "certificate's key"),
        (lambda _, ca: ca.issue("a", life=timedelta(hours=-1)), "expired on"),
    ],
)
def test_an_unusable_certificate_is_refused_by_cause(old, spoil, cause):
    spoil(folder := old.issue("a"), old)
    with pytest.raises(BadCertificate, match=cause):
        Identity.in_folder(folder)


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", ":1", "bank.example:1"])
def test_only_loopback_may_go_without_tls(address):
    with pytest.raises(ValueError, match="mutual TLS is required"):
        require_loopback(address)
