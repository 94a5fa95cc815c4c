"""A PostgreSQL server whose data is in a home."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import asyncpg

from lastro.tls import AUTHORITIES_FILE, CERTIFICATE_FILE, KEY_FILE
from lastro_dev.stack.child import Child, StackFailed
from lastro_dev.stack.home import Home, write_whole
from lastro_runtime.addresses import split_address

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "512MB",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "15min",
    "wal_level": "logical",
    "log_error_verbosity": "terse",  # An error's details would quote rows, with personal data.
}
_CONNECTIONS_PER_REPLICA = 100  # For one replica of each service.
_SPARE_CONNECTIONS = 200


class PostgresServer:
    def __init__(
        self, name: str, home: Home, bin_dir: Path, tls_dir: Path | None = None, replicas: int = 1
    ) -> None:
        self.folder = home.folder(name)
        self._bin_dir = bin_dir
        self._password = home.secret("postgres")
        self._descriptor = os.open(self.folder, os.O_RDONLY)
        self._spawn_options: dict[str, Any] = {"cwd": "/"}
        self.inside = self.folder
        """Its folder, as its programs must spell it."""
        if os.geteuid() == 0:
            self._run_as_nobody()

        address = home.address(name)
        self.url = f"postgresql://postgres:{self._password}@{address}/postgres"
        settings = SETTINGS | {
            "port": str(split_address(address)[1]),
            "max_connections": str(_SPARE_CONNECTIONS + replicas * _CONNECTIONS_PER_REPLICA),
        }
        if tls_dir:
            settings |= self._require_tls(tls_dir)
            self.url += f"?sslmode=verify-full&sslrootcert={quote(str(tls_dir / AUTHORITIES_FILE))}"
        flags = [f"--{setting}={value}" for setting, value in settings.items()]
        self.child = Child(
            name,
            [bin_dir / "postgres", "-D", self.inside / "data", *flags],
            address,
            home.log_file(name),
            env={},
            stop_signal=signal.SIGINT,
            spawn_options=self._spawn_options,
            probe=self._answer,
        )

    async def initialize(self) -> None:
        if (self.folder / "data").exists():
            return
        # Beside its final place, so that an interrupted attempt is never taken for a database.
        shutil.rmtree(self.folder / "new", ignore_errors=True)
        await self.run(
            *("initdb", "--pgdata", self.inside / "new", "--username=postgres", "--no-sync"),
            *("--auth=scram-sha-256", "--pwprompt", "--encoding=UTF8", "--locale=C"),
            typed=f"{self._password}\n" * 2,
        )
        (self.folder / "new").rename(self.folder / "data")

    async def run(self, program: str, *arguments: str | Path, typed: str = "") -> str:
        """One of PostgreSQL's programs, as the user who owns the data."""
        command, env = [self._bin_dir / program, *arguments], {"PGPASSWORD": self._password}
        # With no terminal of its own, a password prompt reads what is `typed`.
        options: dict[str, Any] = self._spawn_options | {
            "start_new_session": True,
            "capture_output": True,
        }
        done = await asyncio.to_thread(
            lambda: subprocess.run(command, input=typed, env=env, text=True, **options)
        )
        if done.returncode:
            raise StackFailed(f"{program} failed: {done.stderr.strip()}")
        return str(done.stdout)

    def archiver(self, source_url: str) -> Child:
        """Copies another server's WAL into `wal`, in this one's folder, as it is written."""
        (wal := self.folder / "wal").mkdir(mode=0o700)
        os.chown(wal, (owner := self.folder.stat()).st_uid, owner.st_gid)
        command: list[str | Path] = [self._bin_dir / "pg_receivewal", "--synchronous"]
        command += [f"--dbname={source_url}", f"--directory={self.inside}/wal"]
        return replace(
            self.child,
            name="archiver",
            command=command,
            env={"PGAPPNAME": "archiver"},
            stop_signal=signal.SIGINT,
            probe=partial(asyncio.sleep, 0),
            _process=None,
        )

    def close(self) -> None:
        os.close(self._descriptor)

    def write(self, name: str, text: str) -> Path:
        """A file for its programs alone. Returns its path, as they must spell it."""
        write_whole(self.folder / name, text)
        owner = self.folder.stat()
        os.chown(self.folder / name, owner.st_uid, owner.st_gid)
        return self.inside / name

    def _require_tls(self, tls_dir: Path) -> dict[str, str]:
        rules = "hostssl all,replication all 127.0.0.1/32 scram-sha-256\n"
        return {
            "ssl": "on",
            "ssl_cert_file": str(self.write("tls.crt", (tls_dir / CERTIFICATE_FILE).read_text())),
            "ssl_key_file": str(self.write("tls.key", (tls_dir / KEY_FILE).read_text())),
            "hba_file": str(self.write("tls_hba.conf", rules)),
        }

    def _run_as_nobody(self) -> None:
        """PostgreSQL refuses root. `nobody` reaches its folder by an open descriptor, since the
        folders above it may be closed to all but root.
        """
        nobody = pwd.getpwnam("nobody")
        os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        self.inside = Path(f"/proc/self/fd/{self._descriptor}")
        self._spawn_options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._spawn_options["pass_fds"] = [self._descriptor]

    async def _answer(self) -> None:
        try:
            await (await asyncpg.connect(self.url)).close()
        except (asyncpg.OperatorInterventionError, asyncpg.PostgresConnectionError) as error:
            raise ConnectionError from error
