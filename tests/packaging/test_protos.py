import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from lastro_cli.protos.files import validation_rules
from lastro_dev.stack.options import StackSettings
from lastro_dev.stack.programs import provide
from tests.packaging.pages import blocks, run
from tests.support import CommandLine
from tools.release import CHECKOUT

BUF = Path(sysconfig.get_path("scripts"), "buf")


async def test_buf_builds_the_written_protos_and_the_rules_lose_nothing(tmp_path):
    await CommandLine(tmp_path).json("protos", "--out", tmp_path)

    flags = "--as-file-descriptor-set", "--exclude-source-info"
    await run(BUF, "build", *flags, "--output", "image.binpb", cwd=tmp_path)

    image = FileDescriptorSet.FromString((tmp_path / "image.binpb").read_bytes())
    built = {file.name: file for file in image.file}
    contracts = CHECKOUT / "protos"
    assert built.keys() > {str(file.relative_to(contracts)) for file in contracts.rglob("*.proto")}
    assert built["buf/validate/validate.proto"] == validation_rules()


async def test_a_buf_yaml_of_your_own_is_kept(tmp_path):
    (tmp_path / "buf.yaml").write_text("version: v1\n")

    done = await CommandLine(tmp_path)("protos", "--out", tmp_path)

    assert done.code == 0 and "Keeping your own" in done.err
    assert (tmp_path / "buf.yaml").read_text() == "version: v1\n"


@pytest.mark.slow
@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
async def test_node_calls_the_bank_as_the_manual_shows(own_stack, tmp_path, tls):
    path = os.environ["PATH"]
    if not shutil.which("npm"):
        path = f"{await provide(StackSettings.load(), 'nodejs', ('nodejs',))}{os.pathsep}{path}"
    folders = sysconfig.get_path("scripts") + os.pathsep + path
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "bank.mjs").write_text(blocks("other-languages.md", "js"))

    async with own_stack(only=["accounts"], tls=tls) as stack:
        home = stack.home.path
        env = {"LASTRO_TLS_DIR": home / "tls/issued/cli"} if tls else {}
        script = blocks("other-languages.md", "sh")
        printed = await run(
            "sh", "-ec", script, cwd=tmp_path, PATH=folders, LASTRO_HOME=home, **env
        )

    assert printed.endswith(blocks("other-languages.md", "text"))
