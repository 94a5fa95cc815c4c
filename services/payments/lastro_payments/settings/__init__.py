from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from lastro.money import MAX_AMOUNT_CENTS
from lastro_runtime.settings import CHECKPOINTS, LOG, Schema, ServiceSettings

SCHEMAS = {"database_url": Schema((LOG, CHECKPOINTS, "lastro_payments.migrations"))}

PRIMARY_LIMIT_SECONDS = 40
SECONDARY_LIMIT_SECONDS = 45 * 60


class PaymentsSettings(ServiceSettings):
    """docs/settings.md and docs/boleto.md explain each."""

    cached_keys: int = Field(50_000, ge=0)

    ispb: str = Field(pattern="^[0-9A-Z]{8}$")
    bank_name: str = Field("", max_length=140)
    bank_names_file: Path | None = None
    """The banks' names by ISPB, as `lastro.banks` reads them."""
    city: str = "Brasilia"
    spi_primary_url: str
    spi_secondary_url: str
    dict_url: str
    lpi_url: str
    spi_signing_key_file: Path
    spi_certificates_dir: Path
    spi_tls_key_file: Path | None = None
    spi_tls_authorities_file: Path | None = None

    spi_streams: int | None = Field(None, ge=1, le=6)
    """On each channel, for all replicas together. Unset: three for one replica, else six."""
    spi_echo_seconds: float = Field(10, gt=0)
    spi_post_timeout_seconds: float = Field(5, gt=0, lt=PRIMARY_LIMIT_SECONDS)
    primary_send_seconds: float = Field(30, gt=0, lt=PRIMARY_LIMIT_SECONDS)
    primary_verdict_seconds: float = Field(20, gt=0, lt=PRIMARY_LIMIT_SECONDS)
    primary_bucket_size: float = Field(3750, gt=0)
    primary_bucket_refill: float = Field(750, gt=0)
    secondary_send_seconds: float = Field(40 * 60, gt=0, lt=SECONDARY_LIMIT_SECONDS)
    secondary_verdict_seconds: float = Field(40 * 60, gt=0, lt=SECONDARY_LIMIT_SECONDS)
    secondary_bucket_size: float = Field(350, gt=0)
    secondary_bucket_refill: float = Field(35, gt=0)

    pix_per_payment_cents: int = Field(100_000_00, ge=0, le=MAX_AMOUNT_CENTS)
    pix_daily_cents: int = Field(200_000_00, ge=0, le=MAX_AMOUNT_CENTS)
    pix_night_cents: int = Field(1_000_00, ge=0, le=MAX_AMOUNT_CENTS)
    pix_per_payment_ceiling_cents: int | None = Field(None, ge=0, le=MAX_AMOUNT_CENTS)
    pix_daily_ceiling_cents: int | None = Field(None, ge=0, le=MAX_AMOUNT_CENTS)
    pix_night_ceiling_cents: int | None = Field(None, ge=0, le=MAX_AMOUNT_CENTS)
    pix_night_start_hour: int = Field(20, ge=20, le=22)
    pix_max_incoming_cents: int = Field(MAX_AMOUNT_CENTS, gt=0, le=MAX_AMOUNT_CENTS)

    boleto_clearing_url: str
    boleto_tls_key_file: Path | None = None
    boleto_tls_authorities_file: Path | None = None
    boleto_call_timeout_seconds: float = Field(4, gt=0)
    boleto_send_seconds: float = Field(5 * 60, gt=0)
    boleto_verdict_seconds: float = Field(20, gt=0)

    fraud_check_address: str = ""
    fraud_check_seconds: float = Field(0.5, gt=0, lt=PRIMARY_LIMIT_SECONDS)
    fraud_check_silence: Literal["accept", "block", "reject"] | None = None

    @model_validator(mode="after")
    def _require_a_meaning_for_silence(self) -> Self:
        if self.fraud_check_address and self.fraud_check_silence is None:
            raise ValueError(
                "with a fraud check, set LASTRO_FRAUD_CHECK_SILENCE to accept, block or reject: "
                "it decides each Pix that the check does not answer"
            )
        return self

    @model_validator(mode="after")
    def _require_both_tls_files(self) -> Self:
        if (self.spi_tls_key_file is None) != (self.spi_tls_authorities_file is None):
            raise ValueError("mutual TLS needs spi_tls_key_file and spi_tls_authorities_file")
        if (self.boleto_tls_key_file is None) != (self.boleto_tls_authorities_file is None):
            raise ValueError("mutual TLS needs boleto_tls_key_file and boleto_tls_authorities_file")
        return self
