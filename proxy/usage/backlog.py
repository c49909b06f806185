"""Records that wait to be counted and written."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import Connection

from proxy.store.database import Database
from proxy.store.usage_sample import Sample, Work

MAX_WAITING = 20_000
_BATCH = 1000


class Backlog[Record: (Sample, Work)]:
    """Any thread may `add`. The rest is for one thread at a time."""

    def __init__(
        self,
        count: Callable[[Sequence[Record]], None],
        store: Callable[[Connection, Sequence[Record]], None] | None,
        lost: Callable[[int], None],
    ) -> None:
        self._count: Callable[[Sequence[Record]], None] = count
        self._store: Callable[[Connection, Sequence[Record]], None] | None = store
        self._lost = lost
        self._new: deque[Record] = deque()
        self._unwritten: list[Record] = []
        self.add: Callable[[Record], None] = self._new.append

    def count(self) -> None:
        if new := [self._new.popleft() for _ in range(len(self._new))]:
            self._count(new)
            self._unwritten += new if self._store else ()
        if (excess := len(self._unwritten) - MAX_WAITING) > 0:
            self._lost(excess)
            del self._unwritten[:excess]

    def write(self, database: Database) -> None:
        """Records wait out an outage. A batch that a working database refuses is dropped, or it blocks the rest."""
        self.count()
        while batch := self._unwritten[:_BATCH]:
            del self._unwritten[:_BATCH]
            if database.attempt(partial(self._write, batch)):
                continue
            if database.problem:
                self._unwritten[:0] = batch
                return
            self._lost(len(batch))

    def forget(self, owner: str) -> None:
        self.count()
        self._unwritten = [record for record in self._unwritten if record.owner != owner]

    def _write(self, batch: list[Record], connection: Connection) -> bool:
        assert self._store
        self._store(connection, batch)
        return True
