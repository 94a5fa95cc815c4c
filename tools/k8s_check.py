"""Show each overlay to a real API server, which has the operators' own definitions."""

import asyncio
import signal
import sys
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

from lastro_dev.stack.home import Home
from tools.api_server import Kubectl, Refused, api_server
from tools.kubernetes import OVERLAYS, Manifest, render

DEFINITIONS = Path(__file__).parents[2] / "shared" / "k8s-crds"
APPLY = ("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename=-")


def check(kubectl: Kubectl, manifests: list[Manifest]) -> None:
    """Only the namespaces are stored, so one server can judge every overlay."""
    kubectl(*APPLY, items=[each for each in manifests if each["kind"] == "Namespace"])
    kubectl(*APPLY, "--dry-run=server", items=manifests)
    # A namespace that lost its label would have accepted anything.
    workloads = {m["metadata"]["namespace"]: m for m in manifests if m["kind"] == "Deployment"}
    for namespace, workload in deepcopy(workloads).items():
        del workload["spec"]["template"]["spec"]["securityContext"]
        try:
            kubectl(*APPLY, "--dry-run=server", items=[workload])
        except Refused as error:
            if "restricted" not in str(error):
                raise
        else:
            sys.exit(f"The namespace {namespace} accepts a pod that may run as root.")


def check_overlays(kubectl: Kubectl) -> None:
    for overlay in sorted(OVERLAYS.iterdir()):
        manifests = render(kubectl.program, overlay.name)
        check(kubectl, manifests)
        print(f"{overlay.name}: {len(manifests)} objects accepted", flush=True)


async def main() -> None:
    if not DEFINITIONS.is_dir():
        sys.exit(f"Put the operators' definitions in {DEFINITIONS}: see docs/kubernetes.md.")
    with TemporaryDirectory(prefix="lastro-k8s-") as folder:
        try:
            async with api_server(Home(Path(folder)), DEFINITIONS) as kubectl:
                check_overlays(kubectl)
        except Refused as error:
            sys.exit(str(error))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are ended.
    asyncio.run(main())
