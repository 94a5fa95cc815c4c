"""Settings come from `LASTRO_*` variables, or from files of those names in `LASTRO_SECRETS_DIR`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from lastro.errors import InvalidRequest
from lastro_runtime.addresses import is_loopback

LOG = "lastro_runtime.migrations.log"
CHECKPOINTS = "lastro_runtime.migrations.checkpoints"


@dataclass(frozen=True)
class Schema:
    """What a database holds: folders of migrations, named like packages and applied in order."""

    folders: tuple[str, ...]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LASTRO_", frozen=True, hide_input_in_errors=True)

    @classmethod
    def load(cls) -> Self:
        sources: dict[str, Any] = {"_secrets_dir": os.environ.get("LASTRO_SECRETS_DIR")}
        try:
            return cls(**sources)
        except ValidationError as invalid:
            prefix = cls.model_config["env_prefix"]
            causes = (
                f"{prefix}{str(error['loc'][0]).upper()}: {error['msg']}"
                if error["loc"]
                else error["msg"]
                for error in invalid.errors()
            )
            raise InvalidRequest("\n".join(["these settings are wrong", *causes])) from None


class ProcessSettings(Settings):
    listen: str = "127.0.0.1:50051"
    metrics_listen: str = ""
    log_level: str = "info"
    time_scale: float = Field(1, gt=0, le=1)
    """Multiplies the schemes' time limits. Below 1 only against the sandbox."""
    clock_file: Path | None = None
    tls_dir: Path | None = None
    """Holds `tls.crt`, `tls.key` and `ca.crt`. With it, every caller needs a certificate."""


class ServiceSettings(ProcessSettings):
    database_url: SecretStr
    """Several, separated by spaces, if the log is spread over several databases."""
    redis_url: SecretStr
    advertise_address: str = Field("", max_length=63, pattern=r"^([!-~]+:[0-9]{1,5})?$")
    """The `host:port` at which other replicas and clients reach this one. By default, `listen`."""
    cached_keys: int = Field(200_000, ge=0)
    health_listen: str = ""
    """Answers health checks without TLS, which the kubelet's gRPC probe cannot speak."""
    policy_file: Path | None = None
    caller_authorities_file: Path | None = None
    """Who else may issue callers' certificates. They cannot name Lastro's own processes."""
    connection_seconds: float = Field(60, ge=0.1, le=86_400)
    witness_seconds: float = Field(5, gt=0, le=3600)
    """After a restore, a promotion or a crash, how long writes wait for a witness that is down."""
    allow_test_time: bool = False
    """Says that every counterparty is simulated, though some are off loopback."""

    @model_validator(mode="after")
    def _require_tls_for_a_policy(self) -> Self:
        if (self.policy_file or self.caller_authorities_file) and not self.tls_dir:
            raise ValueError("without LASTRO_TLS_DIR no caller is identified, so no policy applies")
        return self

    @model_validator(mode="after")
    def _keep_test_time_from_real_counterparties(self) -> Self:
        """A real scheme keeps real time, so a payment would be given up while it can settle."""
        real_time = self.time_scale == 1 and self.clock_file is None
        if real_time or self.allow_test_time:
            return self
        for name, host in self._outside_hosts().items():
            if not is_loopback(host):
                raise ValueError(
                    "LASTRO_TIME_SCALE and LASTRO_CLOCK_FILE are for tests, but "
                    f"LASTRO_{name.upper()} is off loopback: unset them or, if every counterparty "
                    "is simulated, set LASTRO_ALLOW_TEST_TIME=true"
                )
        return self

    def _outside_hosts(self) -> dict[str, str]:
        """By setting, where a counterparty or a caller is met. The stores' URLs are secrets."""
        hosts = {}
        for name, value in self:
            if not isinstance(value, str) or not value:
                continue
            if name.endswith("_url"):
                hosts[name] = urlsplit(value).hostname or ""
            elif name.endswith("listen") and name not in ("metrics_listen", "health_listen"):
                hosts[name] = urlsplit(f"//{value}").hostname or ""
        return hosts
