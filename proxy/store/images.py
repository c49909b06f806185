"""Short texts about images, by name: descriptions, and what must be sent again on the next turn."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence

from cachetools import LRUCache
from sqlalchemy import Connection, select

from proxy.caches import drop
from proxy.store.batches import batches
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.tables.images import image_notes as notes

_ENTRY_BYTES = 400


class ImageNotes:
    """A missing note is not cached, since another replica may write it."""

    def __init__(self, database: Database, cache_bytes: int) -> None:
        self._database = database
        self._recent = LRUCache[tuple[str, str], str](
            cache_bytes, lambda text: min(_ENTRY_BYTES + len(text), cache_bytes)
        )
        self._lock = threading.Lock()

    def in_memory(self, owner: str, names: Iterable[str]) -> dict[str, str]:
        with self._lock:
            return {name: text for name in names if (text := self._recent.get((owner, name))) is not None}

    def find(self, owner: str, names: Sequence[str]) -> dict[str, str]:
        """It may read the database."""
        found = self.in_memory(owner, names)
        if missing := [name for name in names if name not in found]:
            stored = self._database.attempt(lambda connection: _read(connection, owner, missing)) or {}
            self.remember(owner, stored)
            found |= stored
        return found

    def put(self, scope: Scope, texts: Mapping[str, str]) -> None:
        self.remember(scope.owner, texts)
        common = {**scope._asdict(), "used": time.time()}
        rows = [common | {"name": name, "text": text.encode("utf-8", "surrogatepass")} for name, text in texts.items()]
        self._database.store(notes, rows)

    def forget(self, owner: str) -> None:
        with self._lock:
            drop(self._recent, lambda key: key[0] == owner)

    def remember(self, owner: str, texts: Mapping[str, str]) -> None:
        """In memory only."""
        with self._lock:
            self._recent.update({(owner, name): text for name, text in texts.items()})


def _read(connection: Connection, owner: str, names: Sequence[str]) -> dict[str, str]:
    query = select(notes.c.name, notes.c.text).filter_by(owner=owner)
    queries = (query.where(notes.c.name.in_(some)) for some in batches(names))
    return {name: text.decode("utf-8", "surrogatepass") for each in queries for name, text in connection.execute(each)}
