"""A PostgreSQL address that names several servers, of which one is the primary for now."""

from collections import deque
from typing import Any

import asyncpg

from lastro_runtime.addresses import one_url_per_server
from lastro_runtime.db.tls import require_verified_postgres

CONNECT_TIMEOUT_SECONDS = 3


class Hosts:
    """The driver gives all hosts one timeout, so a silent first host would hide the others."""

    def __init__(self, url: str) -> None:
        self._urls = deque(one_url_per_server(url))
        for each in self._urls:
            require_verified_postgres(each)

    async def connect(self, **options: Any) -> "asyncpg.Connection[Any]":
        """To the first server that suits, starting with the one that suited last."""
        *first, last = self._urls
        for url in first:
            try:
                return await self._try(url, options)
            except (OSError, asyncpg.PostgresError, asyncpg.InternalClientError):
                continue
        return await self._try(last, options)

    async def _try(self, url: str, options: dict[str, Any]) -> "asyncpg.Connection[Any]":
        try:
            db: asyncpg.Connection[Any] = await asyncpg.connect(
                url, timeout=CONNECT_TIMEOUT_SECONDS, **options
            )
        except BaseException:
            self._urls.remove(url)
            self._urls.append(url)
            raise
        return db
