"""docs/contributing.md says what to write instead of each thing that these tests find."""

import ast

import pytest

from tests.evolution import source_rules
from tests.evolution.source_rules import bypasses_of_the_catalog, uses_of_columns_by_position


@pytest.fixture(scope="module")
def trees():
    return {path: ast.parse(path.read_text()) for path in source_rules.sources()}


def report(rule, trees):
    return [
        f"{path.relative_to(source_rules.ROOT)}:{line} {problem}"
        for path, tree in trees.items()
        for line, problem in rule(tree)
    ]


def test_every_fact_is_read_through_its_catalog(trees):
    outside = {path: tree for path, tree in trees.items() if path != source_rules.CATALOG}
    problems = report(bypasses_of_the_catalog, outside)

    assert not problems, "\n".join(problems)


def test_every_statement_names_its_columns(trees):
    problems = report(uses_of_columns_by_position, trees)

    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    "code",
    [
        "record.type == 'Deposited'",
        "row['type'] != 'LossAccepted'",
        "(record.type, record.version) == ('PaymentTransitioned', 1)",
        "record.type == Deposited.__name__",
        "match record.type:\n case 'Deposited': pass",
        "_POSTINGS = {'Deposited', 'Withdrawn'}",
        "Deposited.FromString(record.body)",
        "fact.ParseFromString(row['body'])",
        "db.fetch(\"SELECT key FROM facts WHERE type = 'Deposited'\")",
    ],
)
def test_a_way_around_the_catalog_is_found(code):
    assert list(bypasses_of_the_catalog(ast.parse(code)))


@pytest.mark.parametrize(
    "code",
    [
        "db.fetch('SELECT * FROM payments')",
        "db.fetch('SELECT p.* FROM payments p')",
        "db.fetch('DELETE FROM payments RETURNING *')",
        "db.execute('INSERT INTO payments VALUES ($1, $2)')",
        "db.execute(f'INSERT INTO {table} AS old SELECT a, b FROM other')",
        "db.execute('INSERT INTO payments (a) SELECT a FROM unnest($1::payments[])')",
        "db.copy_records_to_table('payments', records=rows)",
    ],
)
def test_a_use_of_columns_by_position_is_found(code):
    assert list(uses_of_columns_by_position(ast.parse(code)))
