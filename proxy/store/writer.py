"""Database writes that happen beside a request, not in its way."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

log = logging.getLogger(__name__)

_RECENT_SECONDS = 10


class Writer:
    """One thread, so writes land in the order in which they were asked for."""

    def __init__(self, queue_length: int = 10_000) -> None:
        self._thread = ThreadPoolExecutor(1, "writer")
        self._queue_length, self._lock = queue_length, threading.Lock()
        self.waiting = self.dropped = 0
        self._overflows_until = 0.0

    @property
    def is_overflowing(self) -> bool:
        return time.monotonic() < self._overflows_until

    def submit[**Arguments](
        self, write: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[object]:
        """If the queue is full, the write is dropped and its result is None."""
        with self._lock:
            if self.waiting >= self._queue_length:
                return self._drop()
            self.waiting += 1
        future = self._thread.submit(write, *args, **kwargs)
        future.add_done_callback(self._finish)
        return future

    def close(self) -> None:
        self._thread.shutdown()

    def _drop(self) -> Future[object]:
        if not self.is_overflowing:
            log.error("The database is too slow: %d writes wait (storage.queue_length). Dropping more.", self.waiting)
        self.dropped, self._overflows_until = self.dropped + 1, time.monotonic() + _RECENT_SECONDS
        dropped = Future[object]()
        dropped.set_result(None)
        return dropped

    def _finish(self, done: Future[object]) -> None:
        with self._lock:
            self.waiting -= 1
        if not done.cancelled() and (error := done.exception()):
            log.error("A background write failed.", exc_info=error)
