"""One model's vectors, in memory and in the database, by owner and the digest of their text."""

import hashlib
import threading
import time
from collections.abc import Collection, Mapping

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, select

from proxy.caches import drop
from proxy.store.batches import batches
from proxy.store.database import Database
from proxy.store.scope import LASTING, Scope
from proxy.store.tables.vectors import embedders, vectors
from proxy.store.tombstones import was_forgotten
from proxy.store.upserts import upsert

Vector = NDArray[np.float32]  # of length 1, so that a dot product is the cosine

_STORED = np.dtype("<f2")
_ENTRY_BYTES = 400
_SAME_MODEL_COSINE = 0.98


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class VectorStore:
    def __init__(self, database: Database, model: str, cache_bytes: int) -> None:
        self._database, self._model = database, model
        self._held: LRUCache[tuple[str, bytes], Vector] = LRUCache(cache_bytes, lambda v: v.nbytes + _ENTRY_BYTES)
        self._lock = threading.Lock()
        self._erasures = 0

    def __len__(self) -> int:
        return len(self._held)

    def read(self, owner: str, digests: Collection[bytes]) -> dict[bytes, Vector]:
        with self._lock:
            erasures = self._erasures
            found = {key: self._held[owner, key] for key in digests if (owner, key) in self._held}
        rows = self._rows([key for key in digests if key not in found], owner=owner)
        loaded = {key: _decoded(data) for key, data in rows.items()}
        with self._lock:
            # What was deleted while we read must not come back.
            if erasures == self._erasures:
                self._held.update({(owner, key): vector for key, vector in loaded.items()})
        return found | loaded

    def stored_in(self, scope: Scope, digests: Collection[bytes]) -> Collection[bytes]:
        return self._rows(digests, **scope._asdict()).keys()

    def write(self, scope: Scope, new: Mapping[bytes, Vector], asked_at: float) -> dict[bytes, Vector]:
        """Returns the vectors as they will be read: rounded, so that a restart changes no ranking."""
        encoded = {key: _encoded(vector) for key, vector in new.items()}
        shared = scope._asdict() | {
            "model": self._model,
            "used": None if scope.conversation == LASTING else time.time(),
        }
        rows = [shared | {"digest": key, "vector": data} for key, data in encoded.items()]

        def write(connection: Connection) -> None:
            if not was_forgotten(connection, scope, asked_at):
                upsert(connection, vectors, rows)

        if rows:
            self._database.attempt(write)
        rounded = {key: _decoded(data) for key, data in encoded.items()}
        with self._lock:
            self._held.update({(scope.owner, key): vector for key, vector in rounded.items()})
        return rounded

    def digests_of(self, scope: Scope) -> set[bytes]:
        """Of every model, as a text that is gone must leave no vector behind."""
        query = select(vectors.c.digest).filter_by(**scope._asdict())
        return self._database.attempt(lambda connection: set(connection.scalars(query))) or set()

    def delete(self, digests: Collection[bytes], owner: str, **where: str) -> None:
        def write(connection: Connection) -> None:
            for some in batches(digests):
                connection.execute(delete(vectors).filter_by(owner=owner, **where).where(vectors.c.digest.in_(some)))

        if digests:
            self._database.attempt(write)
        with self._lock:
            self._erasures += 1
            for key in digests:
                self._held.pop((owner, key), None)

    def forget(self, owner: str) -> None:
        with self._lock:
            self._erasures += 1
            drop(self._held, lambda key: key[0] == owner)

    def adopt(self, fingerprint: Vector) -> bool:
        """Deletes the vectors that another model made under this one's name. True if there was such a model."""

        def write(connection: Connection) -> bool:
            data = connection.scalar(select(embedders.c.fingerprint).filter_by(model=self._model))
            if data and is_same_model(_decoded(data), fingerprint):
                return False
            if data:
                connection.execute(delete(vectors).filter_by(model=self._model))
            upsert(connection, embedders, [{"model": self._model, "fingerprint": _encoded(fingerprint)}])
            return bool(data)

        if replaced := bool(self._database.attempt(write)):
            with self._lock:
                self._erasures += 1
                self._held.clear()
        return replaced

    def _rows(self, digests: Collection[bytes], **where: str) -> dict[bytes, bytes]:
        query = select(vectors.c.digest, vectors.c.vector).filter_by(model=self._model, **where)

        def read(connection: Connection) -> dict[bytes, bytes]:
            queries = (query.where(vectors.c.digest.in_(some)) for some in batches(digests))
            return {row.digest: row.vector for each in queries for row in connection.execute(each)}

        return (self._database.attempt(read) if digests else None) or {}


def is_same_model(fingerprint: Vector, other: Vector) -> bool:
    return fingerprint.shape == other.shape and bool(fingerprint @ other > _SAME_MODEL_COSINE)


def _encoded(vector: Vector) -> bytes:
    return vector.astype(_STORED).tobytes()


def _decoded(data: bytes) -> Vector:
    vector = np.frombuffer(data, _STORED).astype(np.float32)
    vector /= np.sqrt(vector @ vector)
    vector.flags.writeable = False
    return vector
