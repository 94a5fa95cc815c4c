"""Network addresses, and whether one stays on this machine."""

import re
from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Of names, only `localhost` counts: what any other resolves to can change."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def require_loopback(address: str, remedy: str = "mutual TLS is required") -> None:
    host, _ = split_address(address)
    if not is_loopback(host):
        raise ValueError(f"refusing to listen on {address}: off loopback, {remedy}")


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def one_url_per_server(url: str) -> list[str]:
    """Of a URL that lists servers. Newer Pythons' `urlsplit` refuses such a list if it has IPv6."""
    if not (found := re.match(r"[^/?#]*//(?:[^/?#]*@)?([^/?#]*)", url)):
        return [url]
    start, end = found.span(1)
    return [url[:start] + server + url[end:] for server in found[1].split(",")]
