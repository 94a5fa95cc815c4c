"""A proxy on every link of the stack."""

from typing import NamedTuple

from lastro.services import SERVICES
from lastro_dev.stack.plan import Plan
from lastro_dev.stack.proxy import Proxy

ANYONE = "anyone"
"""The source of a link that clients, other services and other replicas all share."""


class Link(NamedTuple):
    source: str
    target: str
    """Both are names of the stack's processes."""
    port_name: str = ""
    """For a process that listens on a second port."""

    def __str__(self) -> str:
        return f"{self.source} > {self.target} {self.port_name}".rstrip()


class Network:
    def __init__(self) -> None:
        self.proxies: dict[Link, Proxy] = {}
        self.database_links: list[Link] = []

    def divert(self, plan: Plan) -> None:
        """Rewrites the plan's addresses. The proxies must be entered before anything calls."""
        for name, program in plan.programs.items():
            for server in *plan.servers, "sandbox":
                self._divert_urls(plan, Link(name, server), program.env)
        self.database_links = [link for link in self.proxies if link.target in plan.servers]

        for service in SERVICES:
            for name in plan.replicas_of(service):
                replica = plan.programs[name]
                proxy = self._add_proxy(plan, Link(ANYONE, name), replica.address)
                plan.addresses[service] = plan.addresses[service].replace(replica.address, proxy)
                # So calls to a partition's owner, from clients and from replicas, cross it too.
                replica.env["LASTRO_ADVERTISE_ADDRESS"] = proxy

        gateways = []
        for name in plan.replicas_of("cards"):
            gateway = plan.programs[name].env["LASTRO_GATEWAY_LISTEN"]
            gateways.append(self._add_proxy(plan, Link("sandbox", name, "gateway"), gateway))
        plan.addresses["card_gateway"] = ",".join(gateways)

    def _divert_urls(self, plan: Plan, link: Link, env: dict[str, str]) -> None:
        target = plan.home.address(link.target)
        for setting, url in env.items():
            if setting.startswith("LASTRO_") and setting.endswith("_URL") and target in url:
                env[setting] = url.replace(target, self._add_proxy(plan, link, target))

    def _add_proxy(self, plan: Plan, link: Link, target_address: str) -> str:
        """Returns the proxy's address."""
        if link not in self.proxies:
            self.proxies[link] = Proxy(plan.home.address(f"link {link}"), target_address)
        return self.proxies[link].address
