import asyncio
import json
import os
from functools import partial

from lastro.accounts.v1.resources_pb2 import ACCOUNT_STATE_OPEN, Account
from lastro.ids import partition_of
from lastro.payments.v1 import resources_pb2 as payments
from lastro_cli.output import plain, table
from lastro_cli.payments.showing import describe, payment_json
from tests.support import CommandLine, balance, open_account


def test_json_has_every_field_with_numbers_as_numbers_and_bare_states():
    shown = plain(Account(state=ACCOUNT_STATE_OPEN, limit_cents=2**60))

    assert (shown["state"], shown["limit_cents"], shown["version"]) == ("OPEN", 2**60, 0)
    assert (shown["blocks"], shown["branch"], shown["holder"]) == ([], "", None)


def test_a_description_cannot_drive_the_terminal():
    assert table([{"description": "\x1b[2J\nforged"}], "description")[1] == r"\x1b[2J\nforged"


async def test_each_command_sees_what_the_one_before_wrote(lastro, bank):
    opened = await lastro.json("account", "open", "--name", "A", "--tax-id", "12.abc.345/01de-35")
    source, destination = opened["account_id"], await open_account(bank)

    for _ in range(2):
        paid = await lastro.json("account", "deposit", source, "R$ 1.234,56", "--request-id", "a")
    await lastro.json("account", "transfer", source, destination, "34.56")

    assert paid["replayed"]
    assert (await lastro.json("account", "balance", source))["available_cents"] == 1200_00


async def test_bad_input_names_its_cause_and_changes_nothing(lastro, bank):
    account = await open_account(bank, 100)
    cases = [
        (["deposit", account, "0"], 2, "zero"),
        (["deposit", account, "-5"], 2, "negative"),
        (["deposit", account, "99999999999999"], 2, "too large"),
        (["list", "--number", ""], 2, "must not be empty"),
        (["deposit", "ext:nobody", "1"], 1, "not found"),
        (["withdraw", account, "2"], 1, "insufficient funds"),
        (["open", "--name", "A", "--tax-id", "52998224726"], 2, "check digits"),
    ]

    runs = await asyncio.gather(*(lastro("account", *typed, "--json") for typed, _, _ in cases))

    for run, (_, code, cause) in zip(runs, cases, strict=True):
        assert run.code == code
        assert cause in run.err and cause in json.loads(run.out)["message"]
    assert await balance(bank, account) == (100, 0)


async def test_an_argument_that_no_request_can_carry_is_wrong_use(tmp_path):
    deposit = partial(CommandLine(tmp_path), "account", "deposit", "ext:a", "1")

    latin, huge = await asyncio.gather(
        deposit("--description", os.fsdecode("João".encode("latin-1"))),
        deposit("--expected-version", 10**30),
    )

    assert latin.code == 2 and "encoding" in latin.err
    assert huge.code == 2 and "Invalid value" in huge.err


async def test_an_unreachable_bank_exits_3(tmp_path):
    run = await CommandLine(tmp_path)("account", "deposit", "ext:a", "1")

    assert run.code == 3 and "lastro up" in run.err


async def test_a_late_answer_exits_4_with_the_request_id_to_retry(stack, lastro, bank):
    account = await open_account(bank)
    impatient = CommandLine(stack.home.path, LASTRO_TIMEOUT_SECONDS="3")
    async with stack.superuser("accounts") as db, db.transaction():
        await db.execute("SELECT FROM heads WHERE partition = $1 FOR UPDATE", partition_of(account))
        run = await impatient("account", "deposit", account, "1", "--json")

    request_id = json.loads(run.out)["request_id"]
    assert run.code == 4 and f"--request-id {request_id}" in run.err
    await lastro.json("account", "deposit", account, "1", "--request-id", request_id)
    assert await balance(bank, account) == (100, 0)


def test_a_payment_in_a_state_newer_than_the_command_line_is_shown():
    step = payments.Transition(fact_id="payments/0/1", state=999, event=999)
    payment = payments.Payment(state=999, outcome=payments.OUTCOME_PENDING, transitions=[step])

    as_json, lines = payment_json(payment), describe(payment)

    assert (as_json["state"], as_json["outcome"]) == (999, "PENDING")
    assert len([line for line in lines if "999" in line]) == 2  # The summary and the timeline.
