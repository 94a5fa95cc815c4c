import asyncpg
import pytest
from redis.asyncio import Redis
from redis.exceptions import ConnectionError, NoPermissionError

from lastro_runtime.consumers.relay import connect_redis
from tests.support import eventually, open_account


async def test_every_service_reaches_postgresql_over_tls_and_nobody_without(secure):
    async with secure.superuser("accounts") as db:
        encrypted = await db.fetch("SELECT DISTINCT ssl FROM pg_stat_ssl")
    plain = secure.plan.stores["accounts"].urls("app")[0].partition("?")[0]

    assert [row["ssl"] for row in encrypted] == [True]
    with pytest.raises(asyncpg.InvalidAuthorizationSpecificationError, match="no encryption"):
        await asyncpg.connect(plain, ssl=False)


async def test_redis_speaks_only_tls(secure):
    plain = secure.plan.redis_url.partition("?")[0].replace("rediss:", "redis:")
    async with connect_redis(plain) as redis:
        with pytest.raises(ConnectionError):
            await redis.ping()


async def test_a_service_writes_its_own_streams_and_reads_only_what_it_consumes(secure):
    async with secure.bank(timeout_seconds=60) as bank:
        await open_account(bank, 5)
    await secure.caught_up()
    async with Redis.from_url(secure.plan.redis_url) as administrator:
        await eventually(lambda: administrator.keys("lastro:accounts:*"))
        assert await administrator.acl_log() == []

    async with connect_redis(secure.plan.programs["payments"].env["LASTRO_REDIS_URL"]) as payments:
        await payments.xread({"lastro:accounts:0": "0-0"})
        for command in (
            ("XADD", "lastro:accounts:0", "*", "chunk", ""),
            ("DEL", "lastro:accounts:0"),
            ("XREAD", "STREAMS", "lastro:cards:0", "0-0"),
            ("FLUSHALL",),
        ):
            with pytest.raises(NoPermissionError):
                await payments.execute_command(*command)
