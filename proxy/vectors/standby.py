"""Whether a model can be used now: starting it on demand, waiting on it briefly, and trying again after a failure."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from proxy.vectors.backend import Progress, Refused, Unavailable
from proxy.wire.body import Json

log = logging.getLogger(__name__)
Step = Callable[[Progress], None]

FIRST_RETRY_SECONDS = 2.0
_LAST_RETRY_SECONDS = 600.0
_CALLS_AT_ONCE = 8


class Standby:
    def __init__(self, title: str, open_model: Step) -> None:
        self._title, self._open = title, open_model
        self._state, self._problem = "idle", ""
        self._changed = threading.Condition()
        self._is_busy = self._is_wanted = self._is_closed = False
        self._retry_at, self._pause = 0.0, FIRST_RETRY_SECONDS
        self._pool = ThreadPoolExecutor(_CALLS_AT_ONCE, "model-call")
        self._overdue: Future[Any] | None = None
        self.missed = 0

    @property
    def is_ready(self) -> bool:
        return self._state == "ready"

    def prepare(self, fetch: Step) -> None:
        """Runs a step in the background after which the model is still not loaded."""
        with self._changed:
            if not self._is_busy and self._state == "idle":
                self._begin(fetch, "checking", "idle")

    def wake(self) -> None:
        """Has the model opened in the background, unless it is open or has just failed."""
        with self._changed:
            self._is_wanted = True
            if not (self.is_ready or self._is_busy or self._is_closed) and time.monotonic() >= self._retry_at:
                self._begin(self._open, "loading", "ready")

    def wait(self) -> bool:
        """Whether the model is ready, once it has had the time to load. A download is not waited for."""
        with self._changed:
            self.wake()
            self._changed.wait_for(lambda: not self._is_busy or self._is_closed or "download" in self._state)
            return self.is_ready

    def within[Result](self, seconds: float, call: Callable[[], Result]) -> Result | None:
        """None unless the model answers in time. While an answer is overdue, nobody else waits."""
        self.wake()
        if self._problem or self._is_closed or (self._overdue and not self._overdue.done()):
            self.missed += 1
            return None
        future = self._pool.submit(self._guarded, call)
        try:
            return future.result(seconds)
        except TimeoutError:
            future.cancel()
            self.missed += 1
            self._overdue = future
            return None

    def succeeded(self) -> None:
        self._pause = FIRST_RETRY_SECONDS

    def failed(self, error: Exception) -> None:
        problem = str(error) if isinstance(error, Unavailable) else type(error).__name__
        with self._changed:
            if self._is_closed or self._state == "unavailable":
                return
            if problem != self._problem:
                log.warning("%s is unavailable: %s. Search goes on without it.", self._title, problem)
            self._state, self._problem = "unavailable", problem
            self._retry_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LAST_RETRY_SECONDS)

    def status(self) -> Json:
        problem = {"problem": self._problem} if self._problem else {}
        return {"state": self._state, **problem, "missed_queries": self.missed}

    def close(self) -> None:
        with self._changed:
            self._state, self._is_closed = "stopped", True
            self._changed.notify_all()
        self._pool.shutdown(wait=False)

    def _guarded[Result](self, call: Callable[[], Result]) -> Result | None:
        try:
            if not self.wait():
                return None
            result = call()
        except Refused:
            return None
        except Unavailable as error:
            self.failed(error)
            return None
        self.succeeded()
        return result

    def _begin(self, step: Step, during: str, after: str) -> None:
        self._state, self._is_busy = during, True
        threading.Thread(target=self._run, args=(step, after), name="model-start", daemon=True).start()

    def _run(self, step: Step, after: str) -> None:
        failure = None
        try:
            step(self._progress)
        except Exception as error:
            failure = error
        with self._changed:
            self._is_busy = False
            if failure:
                self.failed(failure)
            elif not self._is_closed:
                if self._problem or after == "ready":
                    log.info("%s is ready.", self._title)
                self._state, self._problem = after, ""
                if self._is_wanted:
                    self.wake()
            self._changed.notify_all()

    def _progress(self, line: str) -> None:
        # Each new try of a download that keeps failing would say the same.
        if not self._problem or "%" in line:
            log.info("%s: %s", self._title, line)
        with self._changed:
            self._state = line
            self._changed.notify_all()
