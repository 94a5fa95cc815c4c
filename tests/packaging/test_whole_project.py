import sys

import pytest

from tests.packaging.pages import run
from tools.release import CHECKOUT


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_wheel_and_a_git_url_each_work_outside_the_checkout(tmp_path):
    await run(sys.executable, "-m", "pip", "wheel", "--no-deps", CHECKOUT, cwd=tmp_path)
    await run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, lastro = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/lastro"
    sources = {"wheel": next(tmp_path.glob("*.whl")), "git": f"git+{CHECKOUT.as_uri()}"}
    for name, source in sources.items():
        await run(pip, "install", "--no-compile", source, cwd=tmp_path)
        assert "Every cent is explained" in await run(lastro, "demo", cwd=tmp_path)
        await run(lastro, "protos", "--out", name, cwd=tmp_path)
        assert (tmp_path / name / "lastro/accounts/v1/accounts.proto").is_file()
        await run(pip, "uninstall", "--yes", "lastro", cwd=tmp_path)
