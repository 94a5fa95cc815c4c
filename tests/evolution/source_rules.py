"""Finds the code that a new fact version, or a new column, would break."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from lastro.audit.catalog import catalog_of
from lastro.services import SERVICES

ROOT = Path(__file__).parents[2]
CATALOG = ROOT / "libs/lastro/facts/catalog.py"

FACT_NAMES = {name for service in SERVICES for name in catalog_of(service).type_names}
TABLES = {
    table
    for folder in ("libs", "services")
    for migration in (ROOT / folder).rglob("*.sql")
    for table in re.findall(r"CREATE (?:UNLOGGED )?TABLE (?:\w+\.)?(\w+)", migration.read_text())
}


def sources() -> Iterator[Path]:
    for folder in ("libs", "services", "apps"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            if "_pb2" not in path.name:
                yield path


def bypasses_of_the_catalog(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Each line that would miss the successor of a fact type, and why."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare() if _reads(node, "type") and _names_a_fact_type(node):
                yield node.lineno, "compares a fact's type with a name"
            case ast.Match() if _reads(node.subject, "type"):
                if any(_names_a_fact_type(case.pattern) for case in node.cases):
                    yield node.lineno, "compares a fact's type with a name"
            case ast.Set(elts=items) | ast.Tuple(elts=items) | ast.List(elts=items):
                if items and all(map(_is_fact_name, items)):
                    yield node.lineno, "lists fact types by name"
            case ast.Call(func=ast.Attribute(attr="FromString" | "ParseFromString"), args=[parsed]):
                if _reads(parsed, "body"):
                    yield node.lineno, "parses a fact's body itself"
    for line, text in _strings(tree):
        if FACT_NAMES.intersection(re.findall(r"\btype\s*(?:=|<>|IN)\s*\(?'(\w+)'", text)):
            yield line, "names a fact type in SQL"


def uses_of_columns_by_position(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Each line that depends on how many columns a table has, and why."""
    for line, sql in _strings(tree):
        # The columns of `unnest`, and of a subquery, are spelled out in the statement itself.
        if re.search(r"\b(SELECT|RETURNING)\s+(DISTINCT\s+)?\*(?!\s+FROM\s+unnest\()", sql):
            yield line, "selects *"
        for alias in re.findall(r"\b(\w+)\.\*", sql) if "SELECT" in sql else ():
            if not re.search(rf"\)\s+(AS\s+)?{alias}\b", sql):
                yield line, f"selects {alias}.*"
        if re.search(r"\bINTO\s+\S+\s+(AS\s+\w+\s+)?(VALUES|SELECT|TABLE|WITH)\b", sql):
            yield line, "inserts without column names"
        if TABLES.intersection(re.findall(r"::(\w+)\[\]", sql)):
            yield line, "passes whole rows of a table"
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                func=ast.Attribute(attr="copy_records_to_table" | "copy_to_table"), keywords=given
            ) if not any(keyword.arg == "columns" for keyword in given):
                yield node.lineno, "copies without column names"


def _reads(node: ast.AST, field: str) -> bool:
    """Whether it has `something.field` or `something["field"]` in it."""
    for part in ast.walk(node):
        match part:
            case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=name)):
                if name == field:
                    return True
    return False


def _is_fact_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value in FACT_NAMES


def _names_a_fact_type(node: ast.AST) -> bool:
    return _reads(node, "__name__") or any(map(_is_fact_name, ast.walk(node)))


def _strings(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Every string but the docstrings. In an f-string, `{}` stands for each expression."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Constant(value=str(text)):
            yield node.lineno, text
        case ast.JoinedStr(values=parts):
            texts = (part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
            yield node.lineno, "".join(texts)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _strings(child)
