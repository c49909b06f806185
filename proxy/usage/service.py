"""Takes numbers from requests and background work, and keeps them."""

import collections
import logging
import threading
import time
from collections.abc import Callable

from cachetools import LRUCache

from proxy.caches import drop
from proxy.exchange.activity import Activity
from proxy.exchange.exchange import Exchange
from proxy.exchange.report import Report
from proxy.settings.schema import Settings
from proxy.store import usage_writes
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.usage_reads import UsageReads
from proxy.store.usage_sample import Work, WorkCounts
from proxy.usage.backlog import Backlog
from proxy.usage.measure import measure
from proxy.usage.metrics import Metrics

log = logging.getLogger(__name__)

_WRITE_SECONDS = 1.0
_EXPIRY_SECONDS = 600
_BETWEEN_DELETES_SECONDS = 0.1


class Usage:
    """A thread of its own counts and writes in batches, so a request pays only for being measured."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self._database = settings.usage, database
        self._metrics = metrics = Metrics(database, is_one_of_several=settings.workers > 1)
        stores, lost = settings.usage.enabled, metrics.dropped.inc
        self._samples = Backlog(metrics.add_samples, usage_writes.add_samples if stores else None, lost)
        self._work = Backlog(metrics.add_work, usage_writes.add_work if stores else None, lost)
        self._memory_operations = LRUCache[Scope, collections.Counter[str]](10_000)
        self._operations_lock, self._backlog_lock = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="usage", daemon=True)
        self._thread.start()

    def record(self, report: Report, exchange: Exchange | None) -> None:
        """Called on the event loop after every request. `exchange` is None if its body could not be read."""
        if exchange:
            self._samples.add(measure(report, exchange))
        else:
            self._metrics.add_unread(report.status)

    def note(self, activity: Activity) -> None:
        """May be called from any thread."""
        scope = Scope(activity.caller.owner, activity.conversation)
        counts = WorkCounts(activity.count, activity.input_tokens, activity.output_tokens)
        self._work.add(Work(*scope, time.time(), activity.kind, activity.what, activity.failure or "", counts))
        if activity.kind == "memory" and activity.count:
            with self._operations_lock:
                operations = self._memory_operations.setdefault(scope, collections.Counter())
                operations["failed" if activity.failure else activity.what] += activity.count

    def take_memory_operations(self, scope: Scope) -> dict[str, int]:
        """Counts by kind since this was last asked, for the next turn's tooltip. From memory only."""
        with self._operations_lock:
            return dict(self._memory_operations.pop(scope, None) or {})

    def flush(self) -> None:
        """Writes what is waiting. It blocks, as do `read`, `metrics` and `forget`."""
        with self._backlog_lock:
            self._samples.write(self._database)
            self._work.write(self._database)

    def read[Result](self, owner: str, query: Callable[[UsageReads], Result]) -> Result:
        """Sees every request that this process has finished."""
        self.flush()
        return self._database.run(lambda connection: query(UsageReads(connection, owner)))

    def metrics(self) -> bytes:
        with self._backlog_lock:
            self._samples.count()
            self._work.count()
        return self._metrics.text()

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
        with self._backlog_lock:
            self._samples.forget(owner)
            self._work.forget(owner)
        with self._operations_lock:
            drop(self._memory_operations, lambda scope: scope.owner == owner)

    def expire(self) -> None:
        """Deletes what is too old or too many, and goes on writing meanwhile."""
        attempt, too_old = self._database.attempt, time.time() - self.settings.keep_days * 24 * 3600
        too_many = attempt(lambda connection: usage_writes.overflow_time(connection, self.settings.max_records))
        until = max(too_old, too_many or 0)
        while attempt(lambda connection: usage_writes.delete_some(connection, until, too_old)):
            self.flush()
            if self._closing.wait(_BETWEEN_DELETES_SECONDS):
                return

    def close(self) -> None:
        """Writes what is still waiting."""
        self._closing.set()
        self._thread.join()
        self.flush()

    def _run(self) -> None:
        next_expiry = time.monotonic()
        while not self._closing.wait(_WRITE_SECONDS):
            try:
                self.flush()
                if time.monotonic() >= next_expiry:
                    next_expiry = time.monotonic() + _EXPIRY_SECONDS
                    self.expire()
            except Exception:
                log.exception("Writing usage records failed.")
