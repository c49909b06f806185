"""Brings back the folded image that a question is about."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from proxy.conversation.history import Conversation, is_typed
from proxy.conversation.layout import JOINT_TOKENS, Addition, Fold, Layout
from proxy.exchange.exchange import Exchange
from proxy.images.pictures import Picture
from proxy.images.prompts import SMALL_TALK, recalled
from proxy.store.images import ImageNotes
from proxy.vectors.service import Vector, Vectors
from proxy.wire.content import without_markers
from proxy.wire.request import Request

# This share of the window is kept free for further images, or room for one. In all they take at most the second.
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
        """It grows by what the last prompt showed, so a newer image costs a fold and never an older one's place."""
        most = _LARGEST_SHARE * self.window
        sizes = [size for picture in self.pictures if (size := _size(picture)) <= most]
        for_more = max([_RESERVE_SHARE * self.window, *sizes])
        return int(min(sum(sizes), self._shown_tokens() + for_more, most))

    def additions(self, request: Request, layout: Layout, room: int) -> Sequence[Addition]:
        if not (fold := layout.fold):
            return ()
        conversation, scope = request.conversation, self.exchange.scope
        asked = (
            at for at in range(max(fold.anchor - 1, fold.cut), len(conversation)) if is_typed(conversation.items[at])
        )
        names = {at: f"recalled {fold.anchor} {conversation.keys[at + 1].hex()}" for at in asked}
        noted = self.notes.find(scope.owner, list(names.values()))
        by_key = {picture.image.key: picture for picture in self.pictures}
        shown: dict[int, Picture] = {}
        for at, name in names.items():
            is_new = name not in noted and at == conversation.newest
            key = self._best_match(conversation.items[at].text) if is_new else noted.get(name, "")
            picture = by_key.get(key)
            if is_new and (picture in shown.values() or self._is_sent(key, fold)):
                picture = None
            if picture and _tokens([*shown.values(), picture]) <= room:
                shown[at] = picture
            if is_new:
                # Also where none is shown, so that a retry and later turns get the same prompt.
                notes = {name: key if at in shown else "", _total_name(conversation, at): str(_tokens(shown.values()))}
                self.exchange.writes.append(partial(self.notes.put, scope, notes))
        return [_addition(at, picture) for at, picture in shown.items()]

    def _shown_tokens(self) -> int:
        conversation = self.exchange.request.conversation
        earlier = (at for at in reversed(range(conversation.newest)) if is_typed(conversation.items[at]))
        names = [_total_name(conversation, at) for at in islice(earlier, 1)]
        return sum(map(int, self.notes.find(self.exchange.scope.owner, names).values()))

    def _best_match(self, question: str) -> str:
        """An image's key, or nothing."""
        owner = self.exchange.scope.owner
        found = self.vectors.cached(owner, [_vector_name(picture) for picture in self.pictures])
        ready = {p.image.key: vector for p, vector in zip(self.pictures, found, strict=True) if vector is not None}
        small_talk = [vector for vector in self.vectors.cached(owner, SMALL_TALK) if vector is not None]
        if not ready or len(small_talk) < len(SMALL_TALK):
            return ""
        if (asked := self.vectors.query(question[-_QUESTION_CHARS:])) is None:
            return ""
        scores = margins(asked, list(ready.values()), small_talk)
        return list(ready)[int(scores.argmax())] if scores.max() >= self.margin else ""

    def _is_sent(self, key: str, fold: Fold) -> bool:
        return any(p.image.key == key and not p.is_folded_by(fold) for p in self.pictures)


def _vector_name(picture: Picture) -> str:
    return f"image {picture.image.key}"


def _total_name(conversation: Conversation, position: int) -> str:
    return f"recalled tokens {conversation.keys[position + 1].hex()}"


def _tokens(pictures: Iterable[Picture]) -> int:
    return sum(map(_size, pictures))


def _size(picture: Picture) -> int:
    return picture.image.tokens + _LABEL_TOKENS + JOINT_TOKENS


def _addition(position: int, picture: Picture) -> Addition:
    part = without_markers(picture.part)
    if part["type"] == "computer_screenshot":
        part |= {"type": "input_image", "detail": "auto"}
    return Addition(position, recalled(picture.position), _size(picture) - JOINT_TOKENS, False, (part,))
