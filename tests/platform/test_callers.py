import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from lastro.bank import Bank
from lastro.errors import CallerNotAllowed, Unavailable
from lastro.services import SERVICES
from lastro_cli import discovery
from lastro_dev.demo.stage import Stage
from lastro_dev.stack.authority import Authority
from tests.platform.callers import ALONE, channel_to, issue, reflect, status_of
from tests.support import CommandLine, open_account

Code = grpc.StatusCode


@pytest.fixture
async def account_id(secure):
    async with secure.bank(timeout_seconds=60) as bank:
        return await open_account(bank)


@pytest.mark.parametrize("service", SERVICES)
async def test_every_rpc_refuses_no_certificate_a_foreign_one_and_the_wrong_role(
    secure, service, tmp_path
):
    address, ours = secure.plan.addresses[service], secure.plan.authority
    async with channel_to(address, ours, secure.plan.cli_tls_dir) as operator:
        paths = await reflect(operator)
        assert await status_of(operator, "/lastro.facts.v1.FactsService/GetProgress") is Code.OK
    assert len(paths) > 10

    for channel, refusal in (
        (grpc.aio.insecure_channel(address, ALONE), Code.UNAVAILABLE),
        (channel_to(address, ours), Code.UNAVAILABLE),
        (channel_to(address, ours, Authority(tmp_path).issue("cli")), Code.UNAVAILABLE),
        (channel_to(address, ours, ours.issue("idle")), Code.PERMISSION_DENIED),
        (channel_to(address, ours, ours.issue("unlisted")), Code.PERMISSION_DENIED),
    ):
        async with channel:
            answers = {path: await status_of(channel, path) for path in paths}
        assert answers == dict.fromkeys(paths, refusal)


async def test_the_certificate_names_the_caller_whatever_the_header_says(secure, account_id):
    folder = secure.plan.authority.issue("teller")
    async with secure.bank(tls_dir=folder, caller="payments", timeout_seconds=60) as teller:
        await teller.accounts.deposit(request_id="r", account_id=account_id, amount_cents=1)
        outcome = await teller.accounts.get_outcome(account_id=account_id, request_id="r")

        assert outcome.fact.caller == "teller"
        with pytest.raises(CallerNotAllowed, match=r"teller call accounts\.Withdraw"):
            await teller.accounts.withdraw(account_id=account_id, amount_cents=1)


async def test_another_authority_may_name_callers_but_not_lastros_own(secure, company, account_id):
    ours = secure.plan.authority
    async with secure.bank(tls_dir=issue(company, "teller", ours), timeout_seconds=60) as teller:
        await teller.accounts.deposit(account_id=account_id, amount_cents=1)

    async with secure.bank(tls_dir=issue(company, "cards", ours), timeout_seconds=60) as namesake:
        with pytest.raises(CallerNotAllowed, match="own authority"):
            await namesake.accounts.get_balance(account_id=account_id)


async def test_a_wildcard_grants_no_internal_method(secure):
    address, plan = secure.plan.addresses["accounts"], secure.plan
    async with channel_to(address, plan.authority, plan.cli_tls_dir) as operator:
        status = await status_of(operator, "/lastro.facts.v1.FactsService/ReadChunks")
    assert status is Code.PERMISSION_DENIED


async def test_a_client_sends_nothing_to_a_server_of_another_name(secure):
    crossed = {"accounts": secure.plan.addresses["audit"]}
    async with Bank(crossed, home=secure.home.path, timeout_seconds=0.5) as bank:
        with pytest.raises(Unavailable, match="certificate; nothing was sent"):
            await bank.accounts.get_progress()


async def test_the_health_port_needs_no_certificate_and_serves_nothing_else(secure):
    async with grpc.aio.insecure_channel(secure.home.address("accounts-health"), ALONE) as probe:
        health = await HealthStub(probe).Check(HealthCheckRequest())
        status = await status_of(probe, "/lastro.accounts.v1.AccountsService/GetBalance")
    assert (health.status, status) == (health.SERVING, Code.UNIMPLEMENTED)


async def test_the_command_line_finds_its_certificate(secure, account_id):
    shown = await CommandLine(secure.home.path).json("account", "balance", account_id)
    assert shown["posted_cents"] == 0


@pytest.mark.slow
async def test_the_whole_demo_runs_within_the_policy(secure):
    scenes = "lastro_dev.demo.scenes"
    story = [discovery.load(scenes, name) for name in discovery.names_in(scenes)]
    async with secure.bank(timeout_seconds=60) as bank:
        stage = Stage(secure, bank)
        for scene in sorted(story, key=lambda scene: scene.ORDER):
            await scene.play(stage)

    logs = "".join(secure.home.log_file(name).read_text() for name in SERVICES)
    denied = [line for line in logs.splitlines() if "a call was denied" in line]
    assert not [line for line in denied for name in SERVICES if f'"caller": "{name}"' in line]
