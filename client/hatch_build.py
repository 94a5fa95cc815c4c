"""Fills the client's wheel: a copy of `libs/lastro`, with its protobuf code generated again.

The checkout's code comes from the services' compiler, and so refuses the older protobuf and grpcio
that a caller may be bound to. The build's own compiler is older: see pyproject.toml.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ClientFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        self._scratch = TemporaryDirectory()
        package = Path(self._scratch.name, "lastro")
        shutil.copytree(checkout / "libs/lastro", package)
        generate = [sys.executable, "tools/protos.py", "--modules-into", self._scratch.name]
        subprocess.run(generate, cwd=checkout, check=True)
        build_data["force_include"][str(package)] = "lastro"
        if sys.version_info >= (3, 14):
            build_data["dependencies"] += ["grpcio>=1.76.0", "protobuf>=6.31.1"]

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
