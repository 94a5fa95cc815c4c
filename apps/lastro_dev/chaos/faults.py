"""Everything that is made to go wrong. Each fault undoes itself, and says what it struck."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import nullcontext, suppress
from datetime import timedelta
from functools import partial
from random import Random
from typing import Any

import asyncpg
from redis import RedisError
from redis.asyncio import Redis

from lastro.errors import LastroError
from lastro.ids import PARTITIONS
from lastro.services import SERVICES
from lastro_accounts.store.rebuild import Rebuild
from lastro_dev.chaos.disaster import DATABASES, Disaster, service_of
from lastro_dev.chaos.world import World
from lastro_runtime.db.admin import connect_all
from lastro_runtime.eventstore.shard_moves import move_shard, read_placements
from lastro_sandbox.boleto.control import Outage
from lastro_sandbox.pix.control import Faults

Fault = Callable[["Saboteur", Random], Awaitable[str | None]]
"""Gives None if it found nothing to strike, and is then not counted."""

_WRITERS = ("accounts", "payments", "cards")
_INTERRUPTED = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, LastroError)


class Saboteur:
    def __init__(self, world: World, disaster: Disaster) -> None:
        self._world = world
        self._stack = world.stack
        self._disaster: Disaster | None = disaster
        self._weather: list[tuple[str, Any]] = []
        self._upkeep = asyncio.Lock()
        self._postgres = asyncio.Lock()

    async def kill(self, dice: Random) -> str | None:
        return await self._kill(self._victim(dice))

    async def pause(self, dice: Random) -> str | None:
        child = self._stack.children[self._victim(dice)]
        if not child.pid:
            return None
        child.send_signal(signal.SIGSTOP)
        try:
            await _linger(dice)
        finally:
            child.send_signal(signal.SIGCONT)
        return child.name

    async def crash_postgres(self, dice: Random) -> str | None:
        async with self._postgres:
            return await self._kill(dice.choice(list(self._stack.plan.servers)))

    async def flush_redis(self, _: Random) -> str | None:
        with suppress(RedisError):
            await self._stack.flush_redis()
            return "every stream"
        return None

    async def trim_redis(self, dice: Random) -> str | None:
        with suppress(RedisError):
            async with Redis.from_url(self._stack.plan.redis_url) as redis:
                for stream in (streams := await redis.keys()):
                    await redis.xtrim(stream, dice.randrange(2), approximate=False)
                return f"{len(streams)} streams" if streams else None
        return None

    async def stop_redis(self, dice: Random) -> str | None:
        if not self._stack.children["valkey"].pid:
            return None
        await self._stack.kill("valkey", restart=False)
        await _linger(dice)
        self._stack.children["valkey"].wanted = True
        return "valkey"

    async def cut(self, dice: Random) -> str | None:
        name, link = dice.choice(list(self._world.network.links.items()))
        link.refusing, busy = True, link.cut()
        await _linger(dice, 0.5)
        link.refusing = False
        return name if busy else None

    async def slow(self, dice: Random) -> str:
        name, link = dice.choice(list(self._world.network.links.items()))
        link.delay_seconds = dice.uniform(0.01, 0.3)
        await _linger(dice)
        link.delay_seconds = 0
        return name

    async def lose_commit_reply(self, dice: Random) -> str | None:
        links = self._world.network.to_databases
        name = dice.choice([name for name in links if name.startswith(_WRITERS)])
        if links[name].lose_reply_to:
            return None
        links[name].lose_reply_to = b"COMMIT"
        await asyncio.sleep(2)
        missed, links[name].lose_reply_to = links[name].lose_reply_to, None
        return None if missed else name

    async def spoil_messages(self, dice: Random, how: str) -> str:
        await self._change_weather(dice, how, chance := round(dice.uniform(0.2, 0.7), 2))
        return f"{chance:.0%}"

    async def stop_spi(self, dice: Random) -> str:
        await self._change_weather(dice, "down", True)
        return "both channels"

    async def fail_clearing_house(self, dice: Random) -> str:
        outage = dice.choice([each for each in Outage if each is not Outage.NONE])
        await self._world.outside.clearing.set_outage(outage)
        await _linger(dice)
        await self._world.outside.clearing.set_outage(Outage.NONE)
        return outage

    async def skew_clock(self, dice: Random) -> str:
        name = self._victim(dice)
        # Proof that a Pix is absent holds only within the reconciler's margin, of two seconds.
        most = 0.5 if name.startswith(("payments", "reconciler")) else 30
        self._stack.advance(skew := timedelta(seconds=dice.uniform(-most, most)), name)
        await _linger(dice, 3)
        self._stack.advance(-skew, name)
        return f"{name} by {skew.total_seconds():+.1f} s"

    async def jump_clocks(self, dice: Random) -> str:
        """Whatever is in flight meets its timeout."""
        self._world.advance(timedelta(seconds=(seconds := dice.randint(20, 45))))
        return f"{seconds} s"

    async def rebuild_projections(self, _: Random) -> str:
        stores = self._stack.plan.stores
        log_urls, read = stores["accounts"].urls("owner"), stores["accounts_read"]

        async def rebuild() -> None:
            await Rebuild(log_urls, read.urls("owner")[0], _quietly).run(f"{read.name}_app")

        async with self._upkeep:
            return await _insist(rebuild)

    async def move_shard(self, dice: Random) -> str:
        urls, shard = self._stack.plan.stores["accounts"].urls("owner"), dice.randrange(PARTITIONS)
        to = 0

        async def move() -> None:
            nonlocal to
            if not to:
                async with connect_all(urls) as databases:
                    to = (await read_placements(databases))[shard].database % len(urls) + 1
            await move_shard(urls, shard, to, _quietly)

        async with self._upkeep:
            return f"shard {shard}, {await _insist(move)}"

    async def restore_short(self, dice: Random) -> str | None:
        """Once a storm. Other faults go on, except that no shard moves until it is recovered."""
        disaster, self._disaster = self._disaster, None
        if disaster is None:
            return None
        others = [name for name in DATABASES if name != "audit"]
        databases = dice.sample(others, dice.choice((1, 2, 3, len(others))))
        audit = dice.choice(("short", "short", "behind", "up to date"))
        if audit == "short":
            databases.insert(dice.choice((0, dice.randint(0, len(databases)))), "audit")
        async with self._upkeep:
            async with self._postgres:
                for server in self._stack.plan.servers:
                    await self._stack.start(server)
                for database in databases:
                    await disaster.back_up(database)
                    await _linger(dice, 1)
                await disaster.wait_for_tail(databases[-1])
                await _linger(dice, 2)
                async with disaster.audit_up_to_date() if audit == "up to date" else nullcontext():
                    await disaster.kill({service_of(database) for database in databases})
                await disaster.strike(with_redis=dice.random() < 0.5)
            await _linger(dice, 6)
            recovered = await _insist(partial(disaster.recover, checks=False))
        return f"{', '.join(databases)}, with audit {audit}, recovered {recovered}"

    def _victim(self, dice: Random) -> str:
        return dice.choice(self._world.replicas(*SERVICES) + self._world.replicas(*_WRITERS))

    async def _kill(self, name: str) -> str | None:
        if not self._stack.children[name].pid:
            return None
        await self._stack.kill(name)
        return name

    async def _change_weather(self, dice: Random, name: str, value: object) -> None:
        spi, seed = self._world.outside.spi, dice.getrandbits(32)
        self._weather.append((name, value))
        await spi.set_faults(Faults(seed=seed, **dict(self._weather)))
        await _linger(dice)
        self._weather.remove((name, value))
        await spi.set_faults(Faults(seed=seed, **dict(self._weather)))


# With how many cards of each there are in a deck.
FAULTS: dict[str, tuple[Fault, int]] = {
    "kill": (Saboteur.kill, 3),
    "pause": (Saboteur.pause, 3),
    "postgres-crash": (Saboteur.crash_postgres, 1),
    "redis-flush": (Saboteur.flush_redis, 2),
    "redis-trim": (Saboteur.trim_redis, 2),
    "redis-outage": (Saboteur.stop_redis, 1),
    "link-cut": (Saboteur.cut, 4),
    "link-delay": (Saboteur.slow, 2),
    "commit-reply-lost": (Saboteur.lose_commit_reply, 5),
    "spi-drop": (partial(Saboteur.spoil_messages, how="drop"), 2),
    "spi-duplicate": (partial(Saboteur.spoil_messages, how="duplicate"), 2),
    "spi-delay": (partial(Saboteur.spoil_messages, how="delay"), 2),
    "spi-reorder": (partial(Saboteur.spoil_messages, how="reorder"), 2),
    "spi-errors": (partial(Saboteur.spoil_messages, how="errors"), 1),
    "spi-down": (Saboteur.stop_spi, 1),
    "clearing-outage": (Saboteur.fail_clearing_house, 1),
    "clock-skew": (Saboteur.skew_clock, 2),
    "clock-jump": (Saboteur.jump_clocks, 2),
    "projection-rebuild": (Saboteur.rebuild_projections, 1),
    "shard-move": (Saboteur.move_shard, 1),
    "short-restore": (Saboteur.restore_short, 1),
}


def deal(dice: Random, kinds: Collection[str]) -> Iterator[str]:
    """Deck after shuffled deck, so that no kind is left out by chance."""
    deck = [kind for kind, (_, count) in FAULTS.items() if kind in kinds for _ in range(count)]
    while True:
        yield from dice.sample(deck, len(deck))


async def _insist(work: Callable[[], Awaitable[None]]) -> str:
    """As an operator would, when another fault interrupts the work."""
    for tries in range(1, 200):
        with suppress(*_INTERRUPTED):
            await work()
            return f"at try {tries}"
        await asyncio.sleep(0.3)
    await work()
    return "at the last try"


async def _linger(dice: Random, most_seconds: float = 1.5) -> None:
    await asyncio.sleep(dice.uniform(0.1, 1) * most_seconds)


def _quietly(done: int, total: int) -> None:
    """A fault shows no progress."""
