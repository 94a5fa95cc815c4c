"""What can be chosen about a local stack."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from lastro_runtime.settings import Settings

_HARMLESS = ("LASTRO_STACK_BIN_DIR", "LASTRO_STACK_CACHE_DIR")


@dataclass(frozen=True)
class Options:
    fast: bool = False
    """Divide the schemes' time limits by ten."""
    databases: int = 1
    """For the ledger, each on a server of its own. A home never goes back to fewer."""
    replicas: int = 1
    tls: bool = False
    """Mutual TLS and the policy between services, TLS to the stores, and Redis ACLs."""
    tracing: bool = False
    """Start Jaeger, and send it the services' traces."""
    disposable: bool = False
    """Its data will not be wanted again, so its servers stop without tidying up."""
    only: Collection[str] | None = None
    """The modules of `wiring` to start, if not all."""
    env: Mapping[str, str] = field(default_factory=dict)
    """For every process, over what the stack itself sets."""


class StackSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="LASTRO_STACK_")

    postgres_url: SecretStr | None = None
    """A superuser of a server to use instead of starting one."""
    redis_url: SecretStr | None = None
    prefix: str = Field("lastro", pattern="^[a-z][a-z0-9_]{0,24}$")
    """Starts the name of each database and role."""
    bin_dir: Path | None = None
    """Holds PostgreSQL's and Valkey's programs, so that nothing is downloaded."""
    cache_dir: Path | None = None


def forget_outside_settings() -> None:
    """For commands that break what they start: no setting may lead them to a real server."""
    for name in [name for name in os.environ if name.upper().startswith("LASTRO_")]:
        if name not in _HARMLESS:
            del os.environ[name]
