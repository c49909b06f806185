"""Texts that wait for their vectors. The conversation that has had fewest goes next, so long ones hold up none."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from proxy.access.identity import Caller
from proxy.store.scope import Scope


@dataclass(eq=False)
class Work:
    """Some texts of one conversation. Whatever is deleted meanwhile is taken out, and so never stored."""

    caller: Caller
    scope: Scope
    texts: dict[str, None] = field(default_factory=dict)
    asked_at: float = field(default_factory=time.time)
    batches: int = 0  # taken so far


class Backlog:
    """No method blocks for long but `take`."""

    def __init__(self, max_characters: int) -> None:
        self._room = max_characters
        self._waiting: dict[Scope, Work] = {}
        self._running: set[Work] = set()
        self._changed = threading.Condition()
        self._is_closed = False

    def __len__(self) -> int:
        with self._changed:
            return sum(len(work.texts) for work in self._waiting.values())

    def add(self, caller: Caller, scope: Scope, texts: Sequence[str]) -> bool:
        """Takes all of them while there is any room, so that no conversation is too long ever to be taken."""
        with self._changed:
            if self._room <= 0:
                return False
            if scope not in self._waiting or not self._waiting[scope].texts:
                self._waiting[scope] = Work(caller, scope)
            waiting = self._waiting[scope].texts
            new = dict.fromkeys(text for text in texts if text not in waiting)
            waiting |= new
            self._room -= sum(map(len, new))
            self._changed.notify_all()
            return True

    def take(self, count: int) -> Work | None:
        """The next conversation's first texts, which wait on until they are `done`. None once closed."""
        with self._changed:
            while not self._is_closed:
                self._waiting = {scope: work for scope, work in self._waiting.items() if work.texts}
                if self._waiting:
                    work = min(self._waiting.values(), key=lambda work: work.batches)
                    work.batches += 1
                    batch = replace(work, texts=dict.fromkeys(islice(work.texts, count)))
                    self._running.add(batch)
                    return batch
                self._changed.wait()
            return None

    def done(self, batch: Work, *, is_finished: bool) -> None:
        with self._changed:
            self._running.discard(batch)
            waiting = self._waiting[batch.scope].texts
            for text in batch.texts if is_finished else ():
                if waiting.pop(text, True) is None:
                    self._room += len(text)

    @contextlib.contextmanager
    def running(self, work: Work) -> Iterator[None]:
        """For work that did not wait here, so that `cancel` reaches it too."""
        with self._changed:
            self._running.add(work)
        try:
            yield
        finally:
            with self._changed:
                self._running.discard(work)

    def cancel(self, owner: str, matches: Callable[[Scope, str], bool]) -> None:
        with self._changed:
            for work in (*self._waiting.values(), *self._running):
                if work.scope.owner == owner:
                    kept = dict.fromkeys(text for text in work.texts if not matches(work.scope, text))
                    if work not in self._running:
                        self._room += sum(map(len, work.texts)) - sum(map(len, kept))
                    work.texts = kept

    def pause(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed, seconds)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
