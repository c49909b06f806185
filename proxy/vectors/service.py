"""Vectors for texts, from the caches or from the embedder, and reranking."""

import threading
from collections.abc import Sequence
from functools import partial

from cachetools import LRUCache

from proxy.access.identity import Caller
from proxy.exchange.activity import Note
from proxy.exchange.lull import Lull
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.store.scope import LASTING, Scope
from proxy.store.vectors import Vector, digest
from proxy.vectors.indexer import Indexer
from proxy.vectors.language import is_english
from proxy.vectors.reranker import Reranker
from proxy.wire.body import Json

__all__ = ["MEMORIES", "Vector", "Vectors"]

MEMORIES = LASTING  # the conversation that holds the vectors of long-term memories
_RECENT_QUESTIONS = 256


class Vectors:
    """Thread-safe. Only `want`, `knows` and the reports may be called on the event loop."""

    def __init__(self, settings: Settings, database: Database, note: Note, lull: Lull | None = None) -> None:
        self._settings = chosen = settings.vectors
        self._reranker = Reranker(chosen, chosen.reranker) if chosen.enabled and chosen.reranker else None
        self._indexer = Indexer(chosen, database, note, (lull or Lull()).give_way)
        self._embedder, self._store, self._backlog = self._indexer.embedder, self._indexer.store, self._indexer.backlog
        # Names the back end and model, so that vectors are never mixed. Empty when they are off.
        self.model = self._embedder.identity if chosen.enabled else ""
        self._questions: LRUCache[bytes, Vector] = LRUCache(_RECENT_QUESTIONS)
        self._lock = threading.Lock()

    @property
    def sees_images(self) -> bool:
        """A local model's answer is known once it has loaded."""
        return bool(self.model) and self._embedder.backend.sees_images

    @property
    def version(self) -> int:
        """Rises whenever vectors are added, or those of an earlier run become usable."""
        return self._indexer.version + self._embedder.is_checked

    def start(self) -> None:
        """Begins any download, in the background."""
        if self.model:
            self._embedder.start()
        if self._reranker:
            self._reranker.standby.wake()

    def knows(self, text: str) -> bool:
        """Whether the embedder reads this text's language. One that is yet to be tested is assumed to."""
        return bool(self.model) and (self._embedder.is_multilingual is not False or is_english(text))

    def query(self, text: str) -> Vector | None:
        """For a request that is waiting. None unless the embedder is ready and answers within its time budget."""
        if not self.model or not text.strip():
            return None
        key = digest(text)
        with self._lock:
            if key in self._questions:
                return self._questions[key]

        def compute() -> Vector:
            vector = self._embedder.query(text)
            with self._lock:
                self._questions[key] = vector
            return vector

        return self._embedder.standby.within(self._settings.query_ms / 1000, compute)

    def cached(self, owner: str, texts: Sequence[str]) -> list[Vector | None]:
        """From memory, else from the database. Never computes."""
        digests = list(map(digest, texts))
        was_checked = self._embedder.is_checked
        found = self._store.read(owner, digests) if self.model else {}
        if found and not was_checked:
            # Another model may have made them under the same name, which shows only when ours has opened.
            read = partial(self._store.read, owner, digests)
            found = self._embedder.standby.within(self._settings.query_ms / 1000, read) or {}
        return [found.get(key) for key in digests]

    def want(self, caller: Caller, conversation: str, texts: Sequence[str]) -> bool:
        """Embeds in the background, in this order, those that are in neither cache and not in an unknown language.

        False if the queue is full: ask again later. What is taken waits out any failure of the embedder.
        """
        return not (self.model and texts) or self._backlog.add(caller, Scope(caller.owner, conversation), texts)

    def embed(self, caller: Caller, conversation: str, texts: Sequence[str]) -> list[Vector | None]:
        """For background work: from the caches, else computed now and cached."""
        found = self._indexer.texts(caller, Scope(caller.owner, conversation), texts) if self.model else {}
        return [found.get(text) for text in texts]

    def embed_image(self, caller: Caller, conversation: str, key: str, data_url: str) -> Vector | None:
        """Like `embed`, for one image. `cached` then finds it under `key`. Any other kind of URL is left alone."""
        if not self.sees_images or not data_url.startswith("data:"):
            return None
        return self._indexer.image(caller, Scope(caller.owner, conversation), key, data_url)

    def discard(self, owner: str, texts: Sequence[str]) -> None:
        """Removes these vectors from both caches, whichever model made them."""
        gone = set(texts)
        with self._indexer.writing:
            self._backlog.cancel(owner, lambda _, text: text in gone)
            self._store.delete(set(map(digest, gone)), owner)

    def keep_only(self, owner: str, conversation: str, texts: Sequence[str]) -> None:
        """Removes a conversation's other vectors from both caches."""
        scope, kept = Scope(owner, conversation), set(texts)
        with self._indexer.writing:
            self._backlog.cancel(owner, lambda where, text: where == scope and text not in kept)
            self._store.delete(self._store.digests_of(scope) - set(map(digest, kept)), **scope._asdict())

    def rerank(self, question: str, texts: Sequence[str]) -> list[float]:
        """Scores from 0 to 1 for as many of the first texts as the time budget allows."""
        return self._reranker.scores(question, texts) if self._reranker else []

    def forget(self, owner: str) -> None:
        """Drops what is held in memory or queued for an owner whose rows are being deleted."""
        with self._indexer.writing, self._lock:
            self._backlog.cancel(owner, lambda _scope, _text: True)
            self._store.forget(owner)
            self._questions.clear()

    def describe(self) -> str:
        if not self.model:
            return "Search: by keywords only (vectors.enabled = false)."
        where = ". Conversation text is sent there" if self._settings.url else ", on this machine"
        reranked = f" Reranked by {self._reranker.name}, on this machine." if self._reranker else ""
        return f"Search: by keywords, and by meaning with {self._embedder.backend.name}{where}.{reranked}"

    def status(self) -> Json:
        if not self.model:
            return {"search": "lexical", "state": "off"}
        standby = self._embedder.standby.status()
        status = {
            "search": "hybrid" if standby["state"] in ("ready", "idle") else "lexical",
            **standby,
            "backend": self._settings.backend,
            "model": self._embedder.backend.name,
            "multilingual": self._embedder.is_multilingual,
            "sees_images": self.sees_images,
            "waiting": len(self._backlog),
            "in_memory": len(self._store),
        }
        if self._reranker:
            status["reranker"] = {"model": self._reranker.name, **self._reranker.standby.status()}
        return status

    def close(self) -> None:
        self._indexer.close()
        if self._reranker:
            self._reranker.close()
