"""Conversation text expires some time after its last use."""

import asyncio
import time
from collections.abc import Callable

from cachetools import TTLCache
from sqlalchemy import Connection, delete, update

from proxy.settings.storage import StorageSettings
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.tables import metadata
from proxy.store.writer import Writer

_EXPIRING = [table for table in metadata.sorted_tables if "used" in table.c]


class Retention:
    def __init__(
        self, settings: StorageSettings, database: Database, writer: Writer, empty_caches: Callable[[str], None]
    ) -> None:
        self._database, self._writer, self._empty_caches = database, writer, empty_caches
        self._keep_seconds = settings.keep_days * 24 * 3600
        self._period = min(3600, self._keep_seconds / 4)
        self._marked: TTLCache[Scope, bool] = TTLCache(65_536, self._period)

    def keep(self, scope: Scope, *, is_temporary: bool) -> None:
        """Puts off the expiry of a conversation. Called on the event loop after each accepted request."""
        if scope not in self._marked:
            self._marked[scope] = True
            self._writer.submit(mark_used, self._database, scope)

    async def run(self) -> None:
        while True:
            self._writer.submit(expire, self._database, self._keep_seconds)
            await asyncio.sleep(self._period)


def mark_used(database: Database, scope: Scope) -> None:
    def write(connection: Connection) -> None:
        for table in _EXPIRING:
            if "conversation" in table.c:
                connection.execute(update(table).filter_by(**scope._asdict()).values(used=time.time()))

    database.attempt(write)


def expire(database: Database, keep_seconds: float) -> None:
    def write(connection: Connection) -> None:
        for table in _EXPIRING:
            connection.execute(delete(table).where(table.c.used < time.time() - keep_seconds))

    database.attempt(write)
