from pathlib import Path

from lastro_dev.chaos.checker import RULES
from lastro_dev.chaos.faults import FAULTS
from tests.fuzz.targets import TARGETS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_manual_names_every_rule_fault_and_fuzz_target():
    page = (DOCS / "guarantees.md").read_text("utf-8")
    assert [name for name in (*RULES, *FAULTS, *TARGETS) if f"`{name}`" not in page] == []
