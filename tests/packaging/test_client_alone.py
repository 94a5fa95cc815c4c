import ast
import shutil
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.packaging.pages import blocks, run
from tools.release import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "client/pyproject.toml").read_text())["project"]
EXTRA_OF_MODULE = {"audit/parquet.py": "parquet", "spreadsheets/workbooks.py": "xlsx"}
MAX_BYTES = 60_000_000

WITHOUT_EXTRAS = """
import asyncio, importlib, pathlib, pkgutil
import lastro
from lastro.audit.exports import export_parquet

for module in pkgutil.walk_packages(lastro.__path__, "lastro."):
    if module.name not in ("lastro.audit.parquet", "lastro.spreadsheets.workbooks"):
        importlib.import_module(module.name)
try:
    asyncio.run(export_parquet(lastro.Bank(), pathlib.Path("facts"), "test"))
except ModuleNotFoundError as error:
    print(error)
"""


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_the_client_imports_only_what_its_own_distribution_requires():
    providers, package = packages_distributions(), CHECKOUT / "libs/lastro"
    undeclared = set()
    for file in package.rglob("*.py"):
        module = file.relative_to(package).as_posix()
        extra = PROJECT["optional-dependencies"].get(EXTRA_OF_MODULE.get(module), [])
        declared = {Requirement(line).name for line in PROJECT["dependencies"] + extra}
        for name in set(imported_packages(file)) - sys.stdlib_module_names - {"lastro"}:
            if declared.isdisjoint(map(canonicalize_name, providers.get(name, ()))):
                undeclared.add((module, name))
    assert not undeclared


@pytest.fixture(scope="module")
async def wheel(tmp_path_factory):
    """Built in a copy, so that the checkout's own `dist` stays as it is."""
    copy = tmp_path_factory.mktemp("checkout")
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "dist"), dirs_exist_ok=True)
    await run("make", "client", f"PYTHON={sys.executable}", cwd=copy)
    (built,) = copy.glob("dist/lastro_client-*.whl")
    return built


def size_of(folder):
    return sum(file.lstat().st_size for file in folder.rglob("*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "pins",
    [
        pytest.param(("protobuf<7", "grpcio==1.76.0"), id="older"),
        pytest.param(
            ("protobuf==5.29.6", "grpcio==1.71.2"),
            id="oldest",
            marks=pytest.mark.skipif(
                sys.version_info >= (3, 14), reason="that grpcio has no wheel for this Python"
            ),
        ),
    ],
)
async def test_the_client_is_small_and_works_beside_older_libraries(
    wheel, own_stack, tmp_path, pins
):
    await run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    python = tmp_path / "venv/bin/python"
    await run(
        sys.executable, "-m", "pip", "--python", python, "install", wheel, *pins, cwd=tmp_path
    )
    assert size_of(tmp_path / "venv") < MAX_BYTES  # The pinned libraries included.

    complaint = await run(python, "-W", "error", "-c", WITHOUT_EXTRAS, cwd=tmp_path)
    assert "needs pyarrow" in complaint and "[parquet]" in complaint

    async with own_stack(only=["accounts"], tls=True) as stack:
        examples = blocks("client.md", "python")
        printed = await run(python, "-c", examples, cwd=tmp_path, LASTRO_HOME=stack.home.path)
    assert "only 38000 cents" in printed
