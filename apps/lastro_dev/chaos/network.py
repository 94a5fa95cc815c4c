"""A proxy on every link of the stack."""

from collections.abc import Iterable

from lastro.services import SERVICES
from lastro_dev.stack.plan import Plan
from lastro_dev.stack.proxy import Proxy


class Network:
    def __init__(self) -> None:
        self.to_databases: dict[str, Proxy] = {}
        self.to_programs: dict[str, Proxy] = {}

    @property
    def links(self) -> dict[str, Proxy]:
        return self.to_databases | self.to_programs

    def lay(self, plan: Plan) -> None:
        """Rewrites the plan's addresses. The proxies must be entered before anything calls."""

        def divert(links: dict[str, Proxy], name: str, target: str) -> str:
            if name not in links:
                links[name] = Proxy(plan.home.address(f"link {name}"), target)
            return links[name].address

        for name, child in plan.programs.items():
            for setting, value in child.env.items():
                if setting.startswith("LASTRO_") and setting.endswith("_URL"):
                    for server, target in _servers(plan):
                        if target in value:
                            links = (
                                self.to_databases if server in plan.servers else self.to_programs
                            )
                            value = value.replace(target, divert(links, f"{name}>{server}", target))
                    child.env[setting] = value
        for name in (*SERVICES, "card_gateway"):
            for number, target in enumerate(plan.addresses[name].removeprefix("ipv4:").split(",")):
                address = divert(self.to_programs, f">{name} {number + 1}", target)
                plan.addresses[name] = plan.addresses[name].replace(target, address)


def _servers(plan: Plan) -> Iterable[tuple[str, str]]:
    return [(name, plan.home.address(name)) for name in (*plan.servers, "sandbox")]
