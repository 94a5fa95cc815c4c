"""A real Kubernetes API server on loopback, with the operators' definitions. No pod runs."""

import json
import subprocess
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from lastro_dev.stack.authority import Authority
from lastro_dev.stack.child import Child
from lastro_dev.stack.home import Home
from lastro_dev.stack.options import StackSettings
from lastro_dev.stack.programs import provide
from tools.kubernetes import Manifest, find_kubectl

SERVERS = ("kubernetes-server 1.34.*", "etcd")


class Refused(Exception):
    """What kubectl wrote when it failed."""


@dataclass(frozen=True)
class Kubectl:
    """Knows one server, and none of the user's own."""

    program: Path
    config: Path

    def __call__(self, *arguments: str, items: list[Manifest] | None = None) -> str:
        done = subprocess.run(
            [self.program, *arguments],
            input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
            env={"HOME": str(self.config.parent), "KUBECONFIG": str(self.config)},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Refused(done.stderr)
        return done.stdout


@asynccontextmanager
async def api_server(home: Home, definitions: Path) -> AsyncIterator[Kubectl]:
    """Its kubectl context has the name of `home`'s folder."""
    bin_dir = await provide(StackSettings.load(), "kubernetes-1.34", SERVERS)
    store, peer, api = (home.address(name) for name in ("etcd", "etcd-peer", "api"))
    tls, token = Authority(home.folder("tls")).issue("api"), home.secret("token")
    (tokens := home.path / "tokens.csv").write_text(f"{token},check,check,system:masters\n")
    kubectl = Kubectl(await find_kubectl(), home.path / "kubeconfig")
    kubectl.config.write_text(_kubeconfig(home.path.name, api, tls / "ca.crt", token))

    async def is_ready() -> None:
        try:
            kubectl("get", "--raw=/readyz")
        except Refused as error:
            raise ConnectionError from error

    etcd = {
        "data-dir": home.folder("etcd"),
        "listen-client-urls": f"http://{store}",
        "advertise-client-urls": f"http://{store}",
        "listen-peer-urls": f"http://{peer}",
        "initial-advertise-peer-urls": f"http://{peer}",
        "initial-cluster": f"default=http://{peer}",
    }
    server = {
        "etcd-servers": f"http://{store}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": api.rpartition(":")[2],
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.96.0.0/16",
        "tls-cert-file": tls / "tls.crt",
        "tls-private-key-file": tls / "tls.key",
        "token-auth-file": tokens,
        "service-account-issuer": f"https://{api}",
        "service-account-key-file": tls / "tls.crt",
        "service-account-signing-key-file": tls / "tls.key",
    }
    home.release_addresses()
    async with AsyncExitStack() as ending:
        for name, flags, address, probe in (
            ("etcd", etcd, store, None),
            ("kube-apiserver", server, api, is_ready),
        ):
            command = [str(bin_dir / name), *(f"--{flag}={value}" for flag, value in flags.items())]
            child = Child(name, command, address, home.log_file(name), {}, probe=probe)
            ending.push_async_callback(child.kill)
            child.spawn()
            await child.ready()
        kubectl("apply", "--server-side", f"--filename={definitions}")
        kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        yield kubectl


def _kubeconfig(name: str, address: str, authority: Path, token: str) -> str:
    cluster = {"server": f"https://{address}", "certificate-authority": str(authority)}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
    )
