"""Vectors for texts, from the caches or from the embedder, and reranking."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from proxy.access.identity import Caller
from proxy.exchange.activity import Note
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.wire.body import Json

Vector = NDArray[np.float32]  # of length 1, so that a dot product is the cosine


class Vectors:
    """Thread-safe. Only `want`, `knows` and the reports may be called on the event loop."""

    def __init__(self, settings: Settings, database: Database, note: Note) -> None:
        self.model = ""  # names the back end and model, so that vectors are never mixed
        self.sees_images = False
        self.version = 0  # rises whenever background work adds vectors

    def start(self) -> None:
        """Begins any download, in the background."""

    def knows(self, text: str) -> bool:
        """Whether the embedder reads this text's language."""
        return False

    def query(self, text: str) -> Vector | None:
        """For a request that is waiting. None unless the embedder is ready and answers within its time budget."""
        return None

    def cached(self, owner: str, texts: Sequence[str]) -> list[Vector | None]:
        """From memory, else from the database. Never computes."""
        return [None] * len(texts)

    def want(self, caller: Caller, conversation: str, texts: Sequence[str]) -> None:
        """Embeds in the background, in this order, those that are in neither cache."""

    def embed(self, caller: Caller, conversation: str, texts: Sequence[str]) -> list[Vector | None]:
        """For background work: from the caches, else computed now and cached."""
        return [None] * len(texts)

    def embed_image(self, caller: Caller, conversation: str, key: str, data_url: str) -> Vector | None:
        """Like `embed`, for one image. `cached` then finds it under `key`."""
        return None

    def discard(self, owner: str, texts: Sequence[str]) -> None:
        """Removes these vectors from both caches."""

    def keep_only(self, owner: str, conversation: str, texts: Sequence[str]) -> None:
        """Removes a conversation's other vectors from both caches."""

    def rerank(self, question: str, texts: Sequence[str]) -> list[float]:
        """Scores from 0 to 1 for as many of the first texts as the time budget allows."""
        return []

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""

    def describe(self) -> str:
        return ""

    def status(self) -> Json:
        return {}

    def close(self) -> None:
        pass
