"""A Valkey server. With a certificate, it speaks TLS alone and gives each service its own user."""

from pathlib import Path
from urllib.parse import quote

from lastro.services import SERVICES
from lastro.tls import AUTHORITIES_FILE, CERTIFICATE_FILE, KEY_FILE
from lastro_dev.stack.child import Child
from lastro_dev.stack.home import Home
from lastro_runtime.rpc.policy import AccessPolicy


class ValkeyServer:
    def __init__(self, home: Home, bin_dir: Path, tls_dir: Path | None) -> None:
        self._home, self._tls_dir = home, tls_dir
        self._address = home.address("valkey")
        port = self._address.rpartition(":")[2]
        lines = ["bind 127.0.0.1", f"requirepass {home.secret('valkey')}", 'save ""']
        lines += ["maxmemory 512mb", "maxmemory-policy allkeys-lru"]
        flags: list[str | Path] = ["--port", port]
        if tls_dir:
            flags = ["--port", "0", "--tls-port", port, "--tls-auth-clients", "no"]
            flags += ["--tls-cert-file", tls_dir / CERTIFICATE_FILE]
            flags += ["--tls-key-file", tls_dir / KEY_FILE]
            for name in SERVICES:
                rules = " ".join(AccessPolicy().redis_rules(name))
                lines.append(f"user {name} on >{home.secret(f'valkey_{name}')} {rules}")
        config = home.folder("valkey") / "valkey.conf"
        config.write_text("".join(f"{line}\n" for line in lines))
        self.child = Child(
            "valkey",
            [bin_dir / "valkey-server", config, *flags],
            self._address,
            home.log_file("valkey"),
            env={},
            spawn_options={"cwd": config.parent},
        )

    def url(self, service: str = "") -> str:
        """For a service or, by default, for the administrator."""
        if not self._tls_dir:
            return f"redis://:{self._home.secret('valkey')}@{self._address}"
        password = self._home.secret(f"valkey_{service}" if service else "valkey")
        authorities = quote(str(self._tls_dir / AUTHORITIES_FILE))
        return f"rediss://{service}:{password}@{self._address}?ssl_ca_certs={authorities}"
