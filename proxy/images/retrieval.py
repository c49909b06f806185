"""Brings back the folded image that a question is about."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from proxy.conversation.history import is_typed
from proxy.conversation.layout import JOINT_TOKENS, Addition, Fold, Layout
from proxy.exchange.exchange import Exchange
from proxy.images.pictures import Picture
from proxy.images.prompts import SMALL_TALK, recalled
from proxy.store.images import ImageNotes
from proxy.vectors.service import Vector, Vectors
from proxy.wire.content import without_markers
from proxy.wire.request import Request

# A fold keeps this share of the window free, or room for one image if that is under the second share.
_RESERVE_SHARE, _LARGEST_SHARE = 0.1, 0.25
_LABEL_TOKENS = 30
_QUESTION_CHARS = 300


async def embed(vectors: Vectors, exchange: Exchange, pictures: Sequence[Picture]) -> None:
    caller, conversation = exchange.caller, exchange.scope.conversation
    known = await asyncio.to_thread(vectors.cached, exchange.scope.owner, [_vector_name(p) for p in pictures])
    await asyncio.to_thread(vectors.embed, caller, conversation, SMALL_TALK)
    for picture, vector in zip(pictures, known, strict=True):
        if vector is None:
            await asyncio.to_thread(vectors.embed_image, caller, conversation, _vector_name(picture), picture.url)


def margins(question: Vector, images: Sequence[Vector], small_talk: Sequence[Vector]) -> Vector:
    """How far the question stands out from small talk, for each image. Raw cosines differ from model to model."""
    matrix = np.array(images)
    usual = matrix @ np.array(small_talk).T
    return np.asarray((matrix @ question - usual.mean(axis=1)) / (usual.std(axis=1) + 1e-6))


@dataclass
class Retrieval:
    """A source of additions for one request."""

    exchange: Exchange
    pictures: Sequence[Picture]
    window: int
    margin: float
    vectors: Vectors
    notes: ImageNotes

    @cached_property
    def reserve(self) -> int:
        sizes = [size for picture in self.pictures if (size := _size(picture)) <= _LARGEST_SHARE * self.window]
        return int(min(sum(sizes), max([_RESERVE_SHARE * self.window, *sizes])))

    def additions(self, request: Request, layout: Layout, room: int) -> Sequence[Addition]:
        if not (fold := layout.fold):
            return ()
        conversation, scope = request.conversation, self.exchange.scope
        asked = (
            at for at in range(max(fold.anchor - 1, fold.cut), len(conversation)) if is_typed(conversation.items[at])
        )
        names = {at: f"recalled {fold.anchor} {conversation.keys[at + 1].hex()}" for at in asked}
        noted = self.notes.find(scope.owner, list(names.values()))
        by_key = {picture.image.key: picture for picture in self.pictures if _size(picture) <= room}
        shown: dict[int, Picture] = {}
        for at, name in names.items():
            picture = by_key.get(noted.get(name, ""))
            if name not in noted and at == conversation.newest:
                best = self._best_match(conversation.items[at].text)
                picture = by_key.get(best.image.key) if best else None
                if picture and (picture in shown.values() or self._is_sent(picture, fold)):
                    picture = None
                # Also where nothing matched, so that a retry gets the same prompt.
                self.exchange.writes.append(
                    partial(self.notes.put, scope, {name: picture.image.key if picture else ""})
                )
            if picture:
                # As at a fold, the earlier ones all go when there is no room for one more.
                shown = (shown if sum(map(_size, (*shown.values(), picture))) <= room else {}) | {at: picture}
        return [_addition(at, picture) for at, picture in shown.items()]

    def _best_match(self, question: str) -> Picture | None:
        owner = self.exchange.scope.owner
        found = self.vectors.cached(owner, [_vector_name(picture) for picture in self.pictures])
        ready = {picture: vector for picture, vector in zip(self.pictures, found, strict=True) if vector is not None}
        small_talk = [vector for vector in self.vectors.cached(owner, SMALL_TALK) if vector is not None]
        if not ready or len(small_talk) < len(SMALL_TALK):
            return None
        if (asked := self.vectors.query(question[-_QUESTION_CHARS:])) is None:
            return None
        scores = margins(asked, list(ready.values()), small_talk)
        return list(ready)[int(scores.argmax())] if scores.max() >= self.margin else None

    def _is_sent(self, wanted: Picture, fold: Fold) -> bool:
        return any(p.image.key == wanted.image.key and not p.is_folded_by(fold) for p in self.pictures)


def _vector_name(picture: Picture) -> str:
    return f"image {picture.image.key}"


def _size(picture: Picture) -> int:
    return picture.image.tokens + _LABEL_TOKENS + JOINT_TOKENS


def _addition(position: int, picture: Picture) -> Addition:
    part = without_markers(picture.part)
    if part["type"] == "computer_screenshot":
        part |= {"type": "input_image", "detail": "auto"}
    return Addition(position, recalled(picture.position), _size(picture) - JOINT_TOKENS, False, (part,))
