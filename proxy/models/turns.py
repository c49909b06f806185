"""Users come first on a server that answers one request at a time, and keeps one prompt in its cache."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from time import monotonic
from typing import Any

from proxy.models.job import CallFailed

# A background call costs a live chat its cached prompt, so it may do that once in so many requests,
TURNS_BETWEEN = 8
# unless the prompt is quick to read again, or the chat has been idle for this many times the usual wait.
_CHEAP_TOKENS = 512
_GONE = 20


class Turns:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._requests, self._last_request, self._cached_tokens = 0, monotonic(), 0
        self._turns_undisturbed = TURNS_BETWEEN
        self._changed, self._one_at_a_time = asyncio.Event(), asyncio.Lock()
        self._call: asyncio.Task[Any] | None = None

    @contextlib.contextmanager
    def request(self, tokens: int) -> Iterator[None]:
        """Stops the background call that is under way, and holds others back."""
        self._requests += 1
        if self._call:
            self._call.cancel()
        try:
            yield
        finally:
            self._requests -= 1
            self._turns_undisturbed += 1
            self._last_request, self._cached_tokens = monotonic(), max(self._cached_tokens, tokens)
            self._changed.set()

    async def when_idle[T](self, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async with self._one_at_a_time:
            while (seconds := self._seconds_to_wait()) != 0:
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._changed.wait()
            self._turns_undisturbed = self._cached_tokens = 0
            self._call = task = asyncio.Task[T](call())
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                self._call = None
            if task.cancelled():
                raise CallFailed("gave_way")
            return task.result()

    def _seconds_to_wait(self) -> float | None:
        if self._requests:
            return None
        is_dear = self._cached_tokens > _CHEAP_TOKENS and self._turns_undisturbed < TURNS_BETWEEN
        return max(self._last_request + self._idle_seconds * (_GONE if is_dear else 1) - monotonic(), 0)
