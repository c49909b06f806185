"""The long-lived parts of a running proxy, put together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from proxy.access.identity import Identities
from proxy.exchange.lull import Lull
from proxy.folding.capacities import Capacities
from proxy.folding.folder import Folder
from proxy.images.service import Images
from proxy.memory.service import Memory
from proxy.models.calls import ModelCalls
from proxy.providers.registry import Providers
from proxy.settings.schema import Settings
from proxy.store.chains import Chains
from proxy.store.database import Database
from proxy.store.forgetting import Forgetting
from proxy.store.layouts import Layouts
from proxy.store.retention import Retention
from proxy.store.writer import Writer
from proxy.summaries.service import Summaries
from proxy.usage.service import Usage
from proxy.vectors.passages import PassageVectors
from proxy.vectors.service import Vectors
from proxy.wire.request import Reader
from proxy.wire.resumed import Histories

# With the default of six on a small machine, a few long folds would hold up every other large request.
_THREADS = 32


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rule_for = lru_cache(1024)(settings.rule_for)
        cache = settings.limits.cache_mb << 20
        self.providers = Providers(settings)
        self.database = database = Database(settings)
        self.writer = Writer(settings.storage.queue_length)
        self.identities = Identities(settings, database)
        self.reader = Reader(settings.limits, settings.mcp_prefixes, cache * 3 // 8)
        self.histories = Histories(cache // 8)
        self.lull = Lull()
        self.chains = Chains(database, cache // 8)
        self.capacities = Capacities(database, self.writer, settings.timeouts.learned_window)
        self.folder = Folder(settings.planner, self.reader, Layouts(database, cache // 8), cache // 4)
        self.usage = Usage(settings, database)
        note = self.usage.note
        self.calls = ModelCalls(settings, note)
        self.vectors = Vectors(settings, database, note, self.lull)
        self.passages = PassageVectors(self.vectors, self.lull, settings.planner.passage_tokens)
        self.summaries = Summaries(settings, database, self.calls, self.lull, note)
        self.images = Images(settings, database, self.calls, self.vectors, note)
        self.memory = Memory(settings, database, self.calls, self.vectors, note)
        self.retention = Retention(settings.storage, database, self.writer, self._empty_caches)
        self.retention.listeners.append(self._drop_work)

    def _empty_caches(self, owner: str) -> None:
        for part in (self.reader, self.chains, self.folder, self.passages, self.vectors, self.summaries, self.images):
            part.forget(owner)
        # They are filed before the body has said who the user is.
        self.histories.clear()

    def _drop_work(self, forgotten: Forgetting) -> None:
        """These hold unwritten work too, which must outlive the mere expiry of a temporary chat."""
        self.memory.forget(forgotten.owner)
        if not forgotten.conversation:
            self.usage.forget(forgotten.owner)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        self.vectors.start()
        tidying = asyncio.create_task(self.retention.run())
        try:
            yield
        finally:
            tidying.cancel()
            await asyncio.wait([tidying])
            await self.calls.aclose()
            await self.providers.aclose()
            for part in (self.vectors, self.usage, self.writer, self.database):
                await asyncio.to_thread(part.close)
