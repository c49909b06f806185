"""Has a long conversation's passages embedded ahead of need, and lends the planner those that are ready."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxy.conversation.items import Item, Kind
from proxy.exchange.exchange import Exchange
from proxy.planner.archive import Archive, passage_texts
from proxy.planner.meaning import Embedded, Models
from proxy.vectors.service import Vector, Vectors

# Embedding starts once a conversation has filled this share of the window.
_AHEAD = 0.5
# With fewer, the mean and spread of their closeness say nothing.
_MIN_READY = 16
_REFRESH_SECONDS = 0.5
_ASKED = "vectors asked for"


@dataclass
class _Held:
    """What is known of one archive's vectors."""

    embedded: Embedded | None = None
    missing: list[int] | None = None
    version: int = -1
    checked: float = 0


class PassageVectors:
    def __init__(self, vectors: Vectors, passage_tokens: int) -> None:
        self._vectors, self._passage_tokens = vectors, passage_tokens

    def models(self, exchange: Exchange) -> Models:
        return _Ready(self._vectors, exchange)

    def after(self, exchange: Exchange) -> None:
        capacity, request = exchange.capacity, exchange.request
        if (
            self._vectors.model
            and capacity
            and request.tokens > _AHEAD * capacity.window
            and not exchange.client.is_task
        ):
            asyncio.get_running_loop().run_in_executor(None, self._ask, exchange)

    def _ask(self, exchange: Exchange) -> None:
        """People's words go first. Tool output is searched by its exact names only."""
        new: list[Item] = []
        for item in exchange.request.conversation.items:
            if _ASKED not in item.memo and not item.from_tool:
                item.memo[_ASKED] = True
                new.append(item)
        new.sort(key=lambda item: item.kind is not Kind.USER)
        if texts := [text for item in new for text in passage_texts(item, self._passage_tokens)]:
            self._vectors.want(exchange.caller, exchange.scope.conversation, texts)


def _held(_: Archive) -> _Held:
    return _Held()


class _Ready:
    def __init__(self, vectors: Vectors, exchange: Exchange) -> None:
        self._vectors, self._exchange = vectors, exchange

    def embedded(self, archive: Archive, question: str) -> tuple[Embedded, Vector] | None:
        vector = self._vectors.query(question) if self._vectors.knows(question) else None
        if vector is None:
            return None
        held = archive.remembered(_held)
        is_due = held.version != self._vectors.version and time.monotonic() - held.checked > _REFRESH_SECONDS
        if is_due and held.missing != []:
            self._refresh(archive, held, len(vector))
        return (held.embedded, vector) if held.embedded and held.embedded.ready.sum() >= _MIN_READY else None

    def rerank(self, question: str, texts: Sequence[str]) -> Sequence[float]:
        return self._vectors.rerank(question, texts)

    def _refresh(self, archive: Archive, held: _Held, dimensions: int) -> None:
        """Other requests may be reading the old arrays, so they are copied."""
        exchange, texts = self._exchange, archive.texts()
        held.version, held.checked = self._vectors.version, time.monotonic()
        wanted = np.flatnonzero(~archive.by_tool).tolist() if held.missing is None else held.missing
        found = dict(zip(wanted, self._vectors.cached(exchange.scope.owner, [texts[p] for p in wanted]), strict=True))
        if arrived := {passage: vector for passage, vector in found.items() if vector is not None}:
            matrix = held.embedded.vectors.copy() if held.embedded else np.zeros((len(archive), dimensions), np.float32)
            matrix[list(arrived)] = list(arrived.values())
            held.embedded = Embedded(matrix, np.asarray(matrix.any(axis=1)))
        held.missing = [passage for passage in wanted if passage not in arrived]
