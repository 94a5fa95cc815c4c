import asyncio
import socket
import struct
from collections import Counter

import pytest

from lastro.bank import Bank
from lastro.payments import states
from lastro_dev.bench.rig import BenchOptions, Rig
from lastro_dev.bench.traffic import NO_TOKEN_BUCKET, open_traffic
from lastro_dev.chaos.checker.facts import decode_payments
from lastro_dev.chaos.checker.logs import read_log
from lastro_dev.drill.load import Load
from lastro_dev.stack.authority import Authority
from tests.platform.servers import serving
from tests.support import balance, eventually

CALLERS = 3


class HeadlessService(asyncio.DatagramProtocol):
    """A name server that answers every question for IPv4 with `hosts`."""

    def __init__(self, *hosts):
        self.hosts = list(hosts)

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, query, asker):
        question = query[12 : query.index(0, 12) + 5]
        hosts = self.hosts if question.endswith(b"\0\1\0\1") else []
        header = query[:2] + struct.pack("!5H", 0x8580, 1, len(hosts), 0, 0)
        records = (struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(h) for h in hosts)
        self.transport.sendto(header + question + b"".join(records), asker)


async def test_a_replica_added_under_load_gets_traffic(tmp_path):
    authority, calls, names = Authority(tmp_path), Counter(), HeadlessService("127.0.0.1")
    folder = authority.issue("accounts")
    loop = asyncio.get_running_loop()
    dns, _ = await loop.create_datagram_endpoint(lambda: names, ("127.0.0.1", 0))

    def replica(name, address):
        async def count():
            calls[name] += 1

        return serving(folder, address, connection_seconds=1, gate=count)

    async def called(name):
        await asyncio.gather(*(bank.accounts.get_progress() for _ in range(10)))
        return calls[name] >= 10

    async with replica("first", "127.0.0.1:0") as address:
        port = address.rpartition(":")[2]
        target = f"dns://127.0.0.1:{dns.get_extra_info('sockname')[1]}/accounts.test.:{port}"
        caller = authority.issue("audit")
        async with Bank({"accounts": target}, tls_dir=caller, timeout_seconds=60) as bank:
            await eventually(lambda: called("first"))
            async with replica("second", f"127.0.0.2:{port}"):
                names.hosts.append("127.0.0.2")
                await eventually(lambda: called("second"))
    dns.close()


@pytest.mark.slow
async def test_a_rolling_restart_of_the_ledger_under_tls_fails_no_call(own_stack):
    async with (
        own_stack(only=["accounts"], replicas=2, tls=True) as stack,
        stack.bank(timeout_seconds=60) as bank,
    ):
        load = await Load.open(bank)
        async with load.running():
            for name in ("accounts", "accounts-2"):
                await stack.stop(name)
                await load.transfer()
                await stack.start(name)

        for account_id, cents in load.expected_cents.items():
            assert await balance(bank, account_id) == (cents, 0)
        for name in ("accounts", "accounts-2"):
            assert '"stopped"' in stack.home.log_file(name).read_text()


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_a_rolling_restart_of_every_service_fails_no_call_and_lets_no_pix_time_out(own_stack):
    """With the schemes' real time limits, and the client's default deadline."""
    async with (
        own_stack(replicas=2, fast=False, env=NO_TOKEN_BUCKET) as stack,
        stack.bank(caller="tests") as bank,
    ):
        await stack.balanced()
        rounds, has_rolled = Counter(), asyncio.Event()

        async def keep_paying(caller):
            while not has_rolled.is_set():
                await traffic.round(20)  # Raises if a call fails.
                rounds[caller] += 1

        async def until_each_caller_finishes_a_round():
            before = rounds.copy()
            await eventually(lambda: len(rounds - before) == CALLERS)

        # On leaving, it verifies every balance.
        async with open_traffic(Rig(stack, bank, BenchOptions(seconds=0, size=200))) as traffic:
            async with asyncio.TaskGroup() as callers:
                for caller in range(CALLERS):
                    callers.create_task(keep_paying(caller))
                for replica in stack.plan.replicas_of():
                    await stack.stop(replica)
                    assert '"stopped"' in stack.home.log_file(replica).read_text()
                    await until_each_caller_finishes_a_round()
                    await stack.start(replica)
                    await stack.balanced()
                has_rolled.set()
            await traffic.drain()

        assert traffic.late_purchase_count == 0
        payments = decode_payments((await read_log(stack.plan.stores["payments"].urls())).rows)
        assert len(payments) == traffic.payment_count
        assert [each.payment_id for each in payments if not each.succeeded] == []
        assert [each.payment_id for each in payments if each.reached(states.INDETERMINATE)] == []
