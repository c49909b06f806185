"""What `/health` says."""

import asyncio
import time
from importlib.metadata import version

from proxy.server.services import Services
from proxy.store.backends import Fault
from proxy.wire.body import Json

# Anyone may ask, so all who ask within this time share one trial write.
_FRESH_SECONDS = 1
_PATIENCE_SECONDS = 3


class Health:
    def __init__(self, services: Services) -> None:
        self._services, self._version = services, version("contextfold")
        self._trial: asyncio.Task[Fault | None] | None = None
        self._tried_at = 0.0

    async def report(self) -> Json:
        services, database = self._services, await self._database()
        return {
            "status": "ok" if database == "ok" and not services.writer.is_overflowing else "degraded",
            "database": database,
            "writes": {"waiting": services.writer.waiting, "dropped": services.writer.dropped},
            "writer": services.calls.status(),
            "vectors": services.vectors.status(),
            "version": self._version,
        }

    async def _database(self) -> str:
        """The kind of fault only. The driver's words name hosts and users, so they stay in the log."""
        database = self._services.database
        if self._trial is None or (self._trial.done() and time.monotonic() - self._tried_at > _FRESH_SECONDS):
            self._trial, self._tried_at = asyncio.create_task(asyncio.to_thread(database.check)), time.monotonic()
        done, _ = await asyncio.wait([self._trial], timeout=_PATIENCE_SECONDS)
        return database.fault or ("ok" if done else "not answering")
