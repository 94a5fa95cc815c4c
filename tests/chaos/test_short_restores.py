"""With only this fault, a seed's first random numbers choose the databases."""

import shutil

import pytest

from lastro_dev.chaos.campaign import Campaign
from tests.chaos import bugs

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ONLY_THE_LEDGER = 23
EVERY_DATABASE = 13


async def test_every_cent_is_right_or_in_a_break_when_every_database_is_short():
    report = await Campaign(3, ["short-restore"]).run([EVERY_DATABASE])

    assert report["violations"] == [], report["kept_in"]
    assert report["faults_by_kind"] == {"short-restore": 1} and report["lost_facts"]


async def test_a_ledger_with_no_fence_is_caught():
    no_fence = bugs.plant(bugs.no_fence, "accounts")

    report = await Campaign(3, ["short-restore"], no_fence, replicas=1).run([ONLY_THE_LEDGER])

    assert report["violations_by_rule"]["fence"], report["violations"]
    shutil.rmtree(report["kept_in"])
