"""Off loopback, PostgreSQL and Redis are reached only over TLS with a verified certificate.

Left alone, their drivers would fall back to plain text, or accept any certificate.
"""

import os
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit

from redis.asyncio.connection import SSLConnection, parse_url

from lastro.errors import InvalidRequest
from lastro_runtime.addresses import is_loopback
from lastro_runtime.settings import Settings


class StoreTlsSettings(Settings):
    unverified_store_hosts: str = ""
    """Hosts, separated by spaces, that may be reached without verified TLS."""


def require_verified_postgres(url: str) -> None:
    """Looks where the driver does, in its order: the URL, a service file, the PG* variables."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    servers = unquote(parts.netloc.split("@", 1)[-1]) or query.get("host")
    if "service" in query:  # Its file may name any host and any mode.
        servers, sslmode = servers or query["service"], query.get("sslmode")
    else:
        servers = servers or os.environ.get("PGHOST") or "localhost"
        sslmode = query.get("sslmode") or os.environ.get("PGSSLMODE")
    if sslmode != "verify-full":
        hosts = [_host_of(server) for server in servers.split(",") if not server.startswith("/")]
        _require_waiver("PostgreSQL", hosts, "add sslmode=verify-full and sslrootcert to its URL")


def require_verified_redis(url: str) -> None:
    options = dict(parse_url(url))
    verified = (
        options.get("connection_class") is SSLConnection
        and options.get("ssl_cert_reqs", "required") == "required"
        and options.get("ssl_check_hostname", True)
    )
    if not verified:
        host = str(options.get("host", "localhost"))  # A Unix socket has none.
        _require_waiver("Redis", [host], "use rediss:// and leave its certificate checks on")


def _host_of(server: str) -> str:
    """Of `host`, `host:port` or `[IPv6]:port`."""
    return server[1:].partition("]")[0] if server.startswith("[") else server.partition(":")[0]


def _require_waiver(store: str, hosts: Iterable[str], remedy: str) -> None:
    for host in hosts:
        if is_loopback(host) or host in StoreTlsSettings.load().unverified_store_hosts.split():
            continue
        # An unescaped @ in a password leaves the rest of it in front of the host.
        shown = host.rpartition("@")[2]
        raise InvalidRequest(
            f"refusing to connect to {store} at {shown!r} without verified TLS: {remedy}, "
            "or name the host in LASTRO_UNVERIFIED_STORE_HOSTS"
        )
