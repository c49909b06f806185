"""Has a long conversation's passages embedded ahead of need, and lends the planner those that are ready."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from proxy.caches import drop
from proxy.conversation.items import Kind
from proxy.exchange.exchange import Exchange
from proxy.exchange.lull import Lull
from proxy.planner.archive import Archive, passage_texts
from proxy.planner.meaning import Embedded, Models
from proxy.store.scope import Scope
from proxy.vectors.service import Vector, Vectors

# Embedding starts once a conversation has filled this share of the window.
_AHEAD = 0.5
# With fewer, the mean and spread of their closeness say nothing.
_MIN_READY = 16
_BATCH = 128
# How soon to look again after this process has added vectors, and in case another has.
_OWN_SECONDS, _OTHERS_SECONDS = 0.2, 10
_ASKED = "vectors asked for"


class PassageVectors:
    def __init__(self, vectors: Vectors, lull: Lull, passage_tokens: int) -> None:
        self._vectors, self._lull, self._passage_tokens = vectors, lull, passage_tokens
        self._due: dict[Scope, Exchange] = {}
        self._asking: asyncio.Task[None] | None = None

    def models(self, exchange: Exchange) -> Models:
        return _Ready(self._vectors, exchange.scope.owner)

    def after(self, exchange: Exchange) -> None:
        is_long = exchange.capacity and exchange.request.tokens > _AHEAD * exchange.capacity.window
        if is_long and self._vectors.model and not exchange.client.is_task:
            self._due[exchange.scope] = exchange
            if not self._asking or self._asking.done():
                self._asking = asyncio.create_task(self._ask_when_quiet())

    def forget(self, owner: str) -> None:
        drop(self._due, lambda scope: scope.owner == owner)

    async def _ask_when_quiet(self) -> None:
        while self._due:
            await self._lull.wait()
            for scope in list(self._due):
                if exchange := self._due.pop(scope, None):
                    await asyncio.to_thread(self._ask, exchange)

    def _ask(self, exchange: Exchange) -> None:
        """People's words go first. Tool output is searched by its exact names only."""
        new = [item for item in exchange.request.conversation.items if _ASKED not in item.memo and not item.from_tool]
        new.sort(key=lambda item: item.kind is not Kind.USER)
        texts = [text for item in new for text in passage_texts(item, self._passage_tokens)]
        if self._vectors.want(exchange.caller, exchange.scope.conversation, texts):
            for item in new:
                item.memo[_ASKED] = True


class _Collected:
    """The vectors found so far for one archive."""

    def __init__(self, archive: Archive) -> None:
        self.embedded: Embedded | None = None
        self._missing: list[int] = np.flatnonzero(archive.by_user).tolist()
        self._enough = max(len(self._missing) // 2, _MIN_READY)
        self._missing += np.flatnonzero(~archive.by_user & ~archive.by_tool).tolist()
        self._version, self._checked = -1, -np.inf

    def up_to_date(self, archive: Archive, vectors: Vectors, owner: str) -> Embedded | None:
        pause = _OTHERS_SECONDS if self._version == vectors.version else _OWN_SECONDS
        if self._missing and time.monotonic() - self._checked > pause:
            self._version, self._checked = vectors.version, time.monotonic()
            if arrived := self._arrived(archive, vectors, owner):
                self._add(arrived, len(archive))
        return self.embedded if self.embedded and self.embedded.ready.sum() >= self._enough else None

    def _arrived(self, archive: Archive, vectors: Vectors, owner: str) -> dict[int, Vector]:
        """Vectors come in about the order of `_missing`, so the search ends at a batch with none."""
        arrived: dict[int, Vector] = {}
        missing = self._missing
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            texts = [archive.text(archive.span(passage)) for passage in batch]
            found = zip(batch, vectors.cached(owner, texts), strict=True)
            new = {passage: vector for passage, vector in found if vector is not None}
            # Text in a language that the embedder does not read never gets one.
            if not new and vectors.knows(texts[0]):
                break
            arrived |= new
        return arrived

    def _add(self, arrived: dict[int, Vector], passages: int) -> None:
        """Other requests may be reading the old arrays, so they are copied."""
        rows = np.array(list(arrived.values()))
        matrix = np.zeros((passages, rows.shape[1]), np.float32)
        if self.embedded and self.embedded.vectors.shape == matrix.shape:
            matrix[:] = self.embedded.vectors
        matrix[list(arrived)] = rows
        self.embedded = Embedded(matrix, np.asarray(matrix.any(axis=1)))
        self._missing = [passage for passage in self._missing if passage not in arrived]


class _Ready:
    def __init__(self, vectors: Vectors, owner: str) -> None:
        self._vectors, self._owner = vectors, owner

    def embedded(self, archive: Archive, question: str) -> tuple[Embedded, Vector] | None:
        if not self._vectors.knows(question):
            return None
        embedded = archive.remembered(_Collected).up_to_date(archive, self._vectors, self._owner)
        vector = self._vectors.query(question) if embedded else None
        if embedded is None or vector is None or len(vector) != embedded.vectors.shape[1]:
            return None
        return embedded, vector

    def rerank(self, question: str, texts: Sequence[str]) -> Sequence[float]:
        return self._vectors.rerank(question, texts)
