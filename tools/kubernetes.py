"""The overlays, as kubectl renders them."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from lastro_dev.stack.options import StackSettings
from lastro_dev.stack.programs import provide

OVERLAYS = Path(__file__).parents[1] / "k8s" / "overlays"

Manifest = dict[str, Any]


async def find_kubectl() -> Path:
    specs = ("kubernetes-client 1.34.*",)
    return await provide(StackSettings.load(), "kubectl-1.34", specs) / "kubectl"


def render(kubectl: Path, overlay: str, overlays: Path = OVERLAYS) -> list[Manifest]:
    """Needs no cluster, and is given none."""
    env = {"KUBECONFIG": os.devnull}
    text = subprocess.check_output([kubectl, "kustomize", overlays / overlay], env=env)
    as_json = ("annotate", "--local", "--filename=-", "--output=jsonpath={@}{'\\n'}", "none-")
    lines = subprocess.check_output([kubectl, *as_json], input=text, env=env).splitlines()
    return list(map(json.loads, lines))
