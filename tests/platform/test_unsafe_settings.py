"""Nothing here connects: each refusal comes first, and the driver is not there to be called."""

import pytest

from lastro.errors import InvalidRequest
from lastro_cards.settings import CardsSettings
from lastro_payments.settings import PaymentsSettings
from lastro_reconciler.settings import ReconcilerSettings
from lastro_runtime.consumers.relay import connect_redis
from lastro_runtime.db.admin import connect_all
from lastro_runtime.db.hosts import Hosts
from lastro_runtime.db.migrate import migrate
from lastro_runtime.db.pool import Database
from lastro_runtime.settings import Schema

STORES = {"database_url": "postgresql://127.0.0.1/x", "redis_url": "redis://127.0.0.1"}
SANDBOX = "http://127.0.0.1:16422"
PAYMENTS_URLS = [
    "spi_primary_url",
    "spi_secondary_url",
    "dict_url",
    "lpi_url",
    "boleto_clearing_url",
]
ON_LOOPBACK = {
    PaymentsSettings: dict.fromkeys(PAYMENTS_URLS, SANDBOX)
    | {"ispb": "12345678", "spi_signing_key_file": "key", "spi_certificates_dir": "trusted"},
    ReconcilerSettings: {"ispb": "12345678", "spi_files_url": SANDBOX},
    CardsSettings: {"vault_keys": "k", "security_code_key": "k" * 32, "card_bin": "999001"},
}


@pytest.fixture(autouse=True)
def no_driver(monkeypatch):
    async def connect(*_, **__):
        pytest.fail("a connection was attempted")

    monkeypatch.setattr("asyncpg.connect", connect)
    for variable in ("PGHOST", "PGSSLMODE", "LASTRO_UNVERIFIED_STORE_HOSTS"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize(
    ("url", "variables"),
    [
        ("postgresql://app:secret@db.invalid/x", {}),
        ("postgresql://app:se@secret@db.invalid/x", {}),
        ("postgresql://app:secret@db.invalid:5432/x?sslmode=require", {}),
        ("postgresql://db.invalid/x?sslmode=verify-ca", {}),
        ("postgresql://db.invalid/x?sslmode=verify-full&sslmode=prefer", {}),
        ("postgresql://db.invalid/x?sslmode=prefer", {"PGSSLMODE": "verify-full"}),
        ("postgresql://db.invalid/x?service=bank", {"PGSSLMODE": "verify-full"}),
        ("postgresql://db.invalid/x?host=127.0.0.1", {}),
        ("postgresql://app:secret@127.0.0.1:1,db.invalid:2,[::1]:3/x", {}),
        ("postgresql://app:secret@/x?host=/run/postgresql,db.invalid", {}),
        ("postgresql:///x?service=db.invalid", {}),
        ("postgresql:///x", {"PGHOST": "db.invalid"}),
        ("postgresql://db.invalid/x", {"LASTRO_UNVERIFIED_STORE_HOSTS": "other.invalid"}),
    ],
)
def test_postgres_off_loopback_needs_verified_tls(url, variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(InvalidRequest, match=r"'db\.invalid' without verified TLS") as refusal:
        Hosts(url)

    assert "secret" not in refusal.value.message
    monkeypatch.setenv("LASTRO_UNVERIFIED_STORE_HOSTS", "other.invalid db.invalid")
    if "se@secret" not in url:
        Hosts(url)


@pytest.mark.parametrize(
    ("url", "variables"),
    [
        ("postgresql://app:secret@127.0.0.1:1,localhost,[::1]:3/x", {"PGHOST": "db.invalid"}),
        ("postgresql://%2Frun%2Fpostgresql/x", {}),
        ("postgresql:///x?host=/run/postgresql", {}),
        ("postgresql:///x", {}),
        ("postgresql://a.invalid,b.invalid/x?sslmode=verify-full&sslrootcert=/ca.crt", {}),
        ("postgresql://db.invalid/x", {"PGSSLMODE": "verify-full"}),
    ],
)
async def test_a_local_or_verified_postgres_reaches_the_driver(url, variables, monkeypatch):
    async def connect(*_, **__):
        return "a connection"

    monkeypatch.setattr("asyncpg.connect", connect)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert await Hosts(url).connect() == "a connection"


async def test_services_migrations_and_upkeep_all_refuse_an_unverified_postgres():
    url, schema = "postgresql://db.invalid/x", Schema(())
    with pytest.raises(InvalidRequest, match="verified TLS"):
        Database(url, schema)
    with pytest.raises(InvalidRequest, match="verified TLS"):
        await migrate([url], schema, "app")
    with pytest.raises(InvalidRequest, match="verified TLS"):
        await connect_all([url]).__aenter__()


@pytest.mark.parametrize(
    "url",
    [
        "redis://:secret@cache.invalid",
        "redis://?host=cache.invalid",
        "rediss://cache.invalid?ssl_cert_reqs=none",
        "rediss://cache.invalid?ssl_check_hostname=false",
    ],
)
def test_redis_off_loopback_needs_verified_tls(url, monkeypatch):
    with pytest.raises(InvalidRequest, match=r"'cache\.invalid' without verified TLS"):
        connect_redis(url)

    monkeypatch.setenv("LASTRO_UNVERIFIED_STORE_HOSTS", "cache.invalid")
    assert connect_redis(url).get_connection_kwargs()["host"] == "cache.invalid"


def test_a_verified_redis_checks_the_servers_name_and_a_socket_needs_nothing():
    connection = connect_redis("rediss://cache.invalid").connection_pool.make_connection()

    assert connection.check_hostname
    assert connect_redis("unix:///run/redis.sock").get_connection_kwargs()["path"]


@pytest.mark.parametrize("test_time", [{"time_scale": 0.1}, {"clock_file": "clock"}])
@pytest.mark.parametrize(
    ("kind", "name", "address"),
    [
        *((PaymentsSettings, name, "https://scheme.invalid") for name in PAYMENTS_URLS),
        (ReconcilerSettings, "spi_files_url", "https://scheme.invalid:1130"),
        (CardsSettings, "gateway_listen", "0.0.0.0:8583"),
        (CardsSettings, "listen", "[::]:50051"),
    ],
)
def test_a_service_that_faces_the_outside_takes_test_time_only_when_told_to(
    kind, name, address, test_time
):
    local = STORES | ON_LOOPBACK[kind] | {"metrics_listen": ":9100"}
    outside = local | {name: address}

    with pytest.raises(ValueError, match=f"LASTRO_{name.upper()} is off loopback"):
        kind(**outside, **test_time)

    kind(**outside)
    kind(**local, **test_time)
    kind(**outside, **test_time, allow_test_time=True)
