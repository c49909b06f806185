"""The long-lived parts of a running proxy, put together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import lru_cache

from cachetools import TTLCache

from proxy.folding.capacities import Capacities
from proxy.folding.folder import Folder
from proxy.server.identity import Identities
from proxy.settings.schema import Settings
from proxy.store import retention
from proxy.store.chains import Chains
from proxy.store.database import Database
from proxy.store.layouts import Layouts
from proxy.store.scope import Scope
from proxy.store.writer import Writer
from proxy.upstream.client import Upstream
from proxy.upstream.discovery import Discovery
from proxy.wire.request import Reader

_HOUR = 3600


class Services:
    def __init__(self, settings: Settings) -> None:
        assert settings.upstream
        self.settings = settings
        timeouts, cache = settings.timeouts, settings.limits.cache_mb << 20
        self.upstream = Upstream(settings.upstream, connect_timeout=timeouts.connect, read_timeout=timeouts.read)
        self.discovery = Discovery(self.upstream)
        self.rule_for = lru_cache(1024)(settings.rule_for)
        self.database = Database(settings.data_dir)
        self.writer = Writer()
        self.identities = Identities(settings, self.database.secret("salt"))
        self.reader = Reader(settings.limits, settings.mcp_prefixes, cache // 2)
        self.chains = Chains(self.database, cache // 8)
        self.capacities = Capacities(self.database, self.writer, timeouts.learned_window)
        self.folder = Folder(settings.planner, self.reader, Layouts(self.database, cache // 8), cache // 4)
        self._keep_seconds = settings.storage.keep_days * 24 * _HOUR
        self._tidy_seconds = min(_HOUR, self._keep_seconds / 4)
        self._marked: TTLCache[Scope, bool] = TTLCache(65_536, self._tidy_seconds)

    def keep(self, scope: Scope) -> None:
        """Puts off the expiry of what is stored for a conversation."""
        if scope not in self._marked:
            self._marked[scope] = True
            self.writer.submit(retention.mark_used, self.database, scope)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tidying = asyncio.create_task(self._tidy())
        try:
            yield
        finally:
            tidying.cancel()
            await self.discovery.aclose()
            await self.upstream.aclose()
            await asyncio.to_thread(self.writer.close)
            self.database.close()

    async def _tidy(self) -> None:
        while True:
            self.writer.submit(retention.expire, self.database, self._keep_seconds)
            await asyncio.sleep(self._tidy_seconds)
