"""Keeps the shelves of recent users in step with the database, which other replicas change too."""

import threading
import time
from collections.abc import Sequence

from cachetools import LRUCache
from sqlalchemy import Connection

from proxy.access.identity import Caller
from proxy.memory.shelf import Shelf
from proxy.store import memories
from proxy.store.database import Database
from proxy.store.memories import Entry, Version
from proxy.vectors.service import MEMORIES, Vector, Vectors

# For so long a user without memories costs no query. Only a first memory from another process can be missed.
_EMPTY_SECONDS = 0.25
_EMBED_BATCH = 64


class Shelves:
    """Thread-safe. Only `is_known_empty` and `needs_vectors` may be called on the event loop."""

    def __init__(self, database: Database, vectors: Vectors, preloaded: int, cache_bytes: int) -> None:
        self._database, self._vectors, self._preloaded = database, vectors, preloaded
        # A shelf that filled the cache would be pushed out by any other, and be loaded again on each request.
        self._shelves = LRUCache[str, Shelf](cache_bytes, lambda shelf: min(shelf.size, cache_bytes // 2))
        self._lock = threading.Lock()

    def is_known_empty(self, owner: str) -> bool:
        shelf = self._held(owner)
        return shelf is not None and time.monotonic() < shelf.empty_until

    def needs_vectors(self, owner: str) -> bool:
        shelf = self._held(owner)
        return bool(self._vectors.model and shelf and (shelf.unembedded or not shelf.is_tidy))

    def current(self, owner: str) -> Shelf:
        """As the database has it now. If that fails, as it was last seen."""
        with self._lock:
            if (shelf := self._shelves.get(owner)) is None:
                shelf = self._shelves[owner] = Shelf()
        with shelf.lock:
            before = shelf.version
            found = self._database.attempt(lambda connection: _news(connection, owner, before))
            if found and found[0] != before:
                shelf.version, changed, still_stored = found
                if gone := shelf.apply(changed, still_stored):
                    self._vectors.discard(owner, gone)
                recent = [entry for entry in changed[::-1][: self._preloaded] if not entry.merged_into]
                shelf.set_vectors(recent, self._vectors.cached(owner, [entry.content for entry in recent]))
                self._weigh(owner, shelf)
            shelf.empty_until = 0 if len(shelf) else time.monotonic() + _EMPTY_SECONDS
        return shelf

    def changed(self, owner: str, gone: Sequence[str]) -> None:
        """After a change of our own."""
        if gone:
            self._vectors.discard(owner, gone)
        if self._held(owner) is not None:
            self.current(owner)

    def embed(self, caller: Caller, texts: Sequence[str]) -> list[Vector | None]:
        known = [text for text in texts if self._vectors.knows(text)]
        found = dict(zip(known, self._vectors.embed(caller, MEMORIES, known), strict=True))
        # The embedder's languages are found out when it first runs.
        return [found.get(text) if self._vectors.knows(text) else None for text in texts]

    def embed_some(self, caller: Caller) -> bool:
        """Gives the newest memories that lack a vector theirs. False when no more can be done for now."""
        shelf = self.current(caller.owner)
        if not shelf.is_tidy:
            shelf.is_tidy = True
            self._vectors.keep_only(caller.owner, MEMORIES, [entry.content for entry in shelf.newest()])
        batch = shelf.take_unembedded(_EMBED_BATCH)
        vectors = self.embed(caller, [entry.content for entry in batch])
        shelf.set_vectors(batch, vectors)
        failed = [e for e, v in zip(batch, vectors, strict=True) if v is None and self._vectors.knows(e.content)]
        if failed and len(failed) == len(batch):
            shelf.put_back_unembedded(failed)
            return False
        self._weigh(caller.owner, shelf)
        self.discard_unless_stored(caller.owner, [entry.content for entry in batch])
        return bool(batch)

    def embed_all(self, caller: Caller) -> None:
        while self._vectors.model and self.embed_some(caller):
            pass

    def discard_unless_stored(self, owner: str, texts: Sequence[str]) -> None:
        """For vectors of facts that were not saved, or that were deleted while they were being embedded."""
        if self._vectors.model and texts:
            stored = {entry.content for entry in self.current(owner).newest()}
            if orphans := [text for text in texts if text not in stored]:
                self._vectors.discard(owner, orphans)

    def forget(self, owner: str) -> None:
        with self._lock:
            self._shelves.pop(owner, None)

    def _held(self, owner: str) -> Shelf | None:
        with self._lock:
            return self._shelves.get(owner)

    def _weigh(self, owner: str, shelf: Shelf) -> None:
        with self._lock:
            if self._shelves.get(owner) is shelf:
                self._shelves[owner] = shelf


def _news(connection: Connection, owner: str, known: Version) -> tuple[Version, list[Entry], set[str] | None]:
    """The version, what changed up to it, and the ids that remain if any were deleted."""
    version = memories.version(connection, owner)
    if version == known:
        return version, [], None
    if version.epoch != known.epoch or version.revision < known.revision:
        return version, memories.entries(connection, owner), set()
    changed = memories.changed_since(connection, owner, known.revision)
    return version, changed, memories.stored_ids(connection, owner) if version.removal != known.removal else None
