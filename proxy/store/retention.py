"""A running proxy's upkeep of the database: noting use, expiry, and following what others have forgotten."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

from proxy.errors import ProxyError
from proxy.settings.storage import StorageSettings
from proxy.store.batches import batches
from proxy.store.claims import claim
from proxy.store.database import Database
from proxy.store.expiry import Expiry
from proxy.store.forgetting import Forgetting, forget, forgotten_since
from proxy.store.scope import Scope
from proxy.store.tables.base import conversations
from proxy.store.writer import Writer

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_SWEEP_SECONDS = 60
_CLOCK_SKEW_SECONDS = 120
_MAX_UNNOTED = 100_000
_BATCH = 2000

Uses = dict[Scope, tuple[float, bool]]


class Retention:
    """Lives on the event loop. It calls `empty_caches` and its listeners in worker threads."""

    def __init__(
        self, settings: StorageSettings, database: Database, writer: Writer, empty_caches: Callable[[str], None]
    ) -> None:
        self._database, self._writer, self._empty_caches = database, writer, empty_caches
        self.listeners: list[Callable[[Forgetting], None]] = []  # told of each forgetting, wherever it was asked for
        self._expiry = Expiry(settings, database)
        self._temporary_seconds = settings.temporary_minutes * 60
        self._sweep_seconds = min(_SWEEP_SECONDS, settings.keep_days * 24 * 3600 / 4, self._temporary_seconds / 4)
        self._unnoted: Uses = {}
        self._temporary: dict[Scope, float] = {}  # in the order of their last use
        self._followed: set[Forgetting] = set()
        self._followed_at = time.time()

    def keep(self, scope: Scope, *, is_temporary: bool) -> None:
        """Puts off the expiry of a conversation. Called for each accepted request, ahead of its writes."""
        now = time.time()
        if is_temporary:
            is_new = self._temporary.pop(scope, None) is None
            self._temporary[scope] = now
            if is_new:
                # At once: after a crash, text without this note would be kept like any other.
                self._writer.submit(_note, self._database, {scope: (now, True)})
        if len(self._unnoted) < _MAX_UNNOTED:
            self._unnoted[scope] = now, is_temporary

    async def forget(self, owner: str, conversation: str | None = None) -> dict[str, int]:
        """Returns the number of rows deleted from each table."""
        await self.flush()
        deleted = await asyncio.to_thread(forget, self._database, owner, conversation)
        await self._follow()
        return deleted

    async def run(self) -> None:
        try:
            await asyncio.gather(_repeat(self._tick), self._sweep_for_ever())
        finally:
            self._expiry.stop.set()
            self._writer.submit(_note, self._database, self._unnoted)

    async def _tick(self) -> float:
        if self._database.problem:
            await asyncio.to_thread(self._database.check)
        await self._follow()
        cutoff, ended = time.time() - self._temporary_seconds, set()
        while self._temporary and (oldest := next(iter(self._temporary.items())))[1] < cutoff:
            ended.add(oldest[0].owner)
            del self._temporary[oldest[0]]
        for owner in ended:
            await asyncio.to_thread(self._empty_caches, owner)
        await self.flush()
        return _TICK_SECONDS

    async def flush(self) -> None:
        """Notes all uses so far, and so waits for the writes that were asked for before."""
        uses, self._unnoted = self._unnoted, {}
        if not await asyncio.shield(asyncio.wrap_future(self._writer.submit(_note, self._database, uses))):
            self._unnoted = uses | self._unnoted

    async def _follow(self) -> None:
        now = time.time()
        found = await asyncio.to_thread(forgotten_since, self._database, self._followed_at - _CLOCK_SKEW_SECONDS)
        if found is not None:
            new, self._followed, self._followed_at = found - self._followed, found, now
            for forgetting in new:
                for listener in self.listeners:
                    await asyncio.to_thread(listener, forgetting)
                await asyncio.to_thread(self._empty_caches, forgetting.owner)

    async def _sweep_for_ever(self) -> None:
        await asyncio.to_thread(self._database.attempt, self._database.backend.verify)
        await _repeat(self._sweep)

    async def _sweep(self) -> float:
        began = time.monotonic()
        if await asyncio.to_thread(claim, self._database, "", "sweep", 0.9 * self._sweep_seconds):
            await self.flush()
            # The failure is logged, and the next sweep does what is left.
            with contextlib.suppress(ProxyError):
                await asyncio.to_thread(self._expiry.sweep)
        # A large store is swept less often, but still in time for temporary chats.
        return min(max(self._sweep_seconds, 20 * (time.monotonic() - began)), 10 * self._sweep_seconds)


async def _repeat(step: Callable[[], Awaitable[float]]) -> None:
    """Each step says how long to rest. One that fails must not end expiry for good."""
    while True:
        try:
            rest = await step()
        except Exception:
            log.exception("Upkeep of the database failed.")
            rest = _SWEEP_SECONDS
        await asyncio.sleep(rest)


def _note(database: Database, uses: Uses) -> bool:
    # In one order, so that replicas do not deadlock.
    rows = [
        {"owner": scope.owner, "conversation": scope.conversation, "used": used, "is_temporary": is_temporary}
        for scope, (used, is_temporary) in sorted(uses.items())
    ]
    return all(database.store(conversations, batch) for batch in batches(rows, _BATCH))
