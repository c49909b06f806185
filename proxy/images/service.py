"""Chooses how each image reaches the model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from proxy.conversation.layout import Layout
from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.folding.aids import Source
from proxy.images.describer import Describer
from proxy.images.pictures import Picture, check_newest, pictures_of, with_texts
from proxy.images.prompts import PLACEHOLDER
from proxy.images.refusals import Refusal, Withheld, read_refusal
from proxy.images.retrieval import Retrieval, embed
from proxy.images.sight import Sight
from proxy.images.stand_ins import StandIns
from proxy.models.calls import ModelCalls
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.store.images import ImageNotes
from proxy.store.scope import Scope
from proxy.vectors.service import Vectors
from proxy.wire.request import Request

# Images are about to be folded once a conversation has filled this share of the window.
_AHEAD = 0.5


@dataclass
class _Handling:
    """What becomes of one request's images."""

    pictures: Sequence[Picture]
    is_text_only: bool = False
    # These two are on trial after a refusal, and are learned only if the provider then accepts the request.
    is_refused: bool = False
    left_out: set[Picture] = field(default_factory=set)
    descriptions: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[Picture, str] = field(default_factory=dict)

    @property
    def kept(self) -> list[Picture]:
        return [picture for picture in self.pictures if picture not in self.stand_ins]


class Images:
    def __init__(self, settings: Settings, database: Database, calls: ModelCalls, vectors: Vectors, note: Note) -> None:
        self._settings, self._rule_for, self._calls, self._vectors = settings.images, settings.rule_for, calls, vectors
        self._notes = ImageNotes(database, (settings.limits.cache_mb << 20) // 32)
        self._describer = Describer(settings.images, database, self._notes, calls, note)
        self._stand_ins = StandIns(self._notes, self._describer)
        self._sight = Sight(settings.timeouts.learned_window)
        self._withheld = Withheld(settings.timeouts.learned_window)
        self._may_call = settings.writer.enabled
        self._handlings = WeakKeyDictionary[Exchange, _Handling]()
        self._first_lengths = LRUCache[Scope, int](65_536)

    async def prepare(self, exchange: Exchange, received: Request) -> Request:
        """The request to plan: `received` itself where nothing changes. Changed `entries` are sent as a rewrite."""
        if not self._settings.enabled or not (pictures := pictures_of(received)):
            return received
        check_newest(received, pictures)
        handling = self._handlings.setdefault(exchange, _Handling(pictures))
        pictures, stated = list(handling.pictures), self._stated_vision(exchange)
        is_text_only = await self._sight.is_text_only(exchange) if stated is None else not stated
        handling.is_text_only = is_text_only or handling.is_refused
        as_text = handling.is_text_only or self._settings.mode == "text"
        replaced = [
            picture
            for picture in pictures
            if picture.is_replaceable
            and (as_text or picture in handling.left_out or self._withheld.holds(exchange, picture))
        ]
        if not replaced and not _is_near_fold(exchange, received):
            return received
        helper = self._describer.helper(exchange, sees=not handling.is_text_only) if as_text else None
        handling.descriptions, handling.stand_ins = await self._stand_ins.choose(exchange, pictures, replaced, helper)
        return with_texts(received, pictures, handling.descriptions, handling.stand_ins)

    def learn_from_refusal(self, exchange: Exchange, status: int, body: bytes) -> bool:
        """True if the provider refused an image, so that preparing the request again gives another."""
        handling = self._handlings.get(exchange)
        if not handling or not (refusal := read_refusal(status, body)):
            return False
        layout = _layout(exchange)
        recalled = [part for addition in layout.additions for part in addition.parts]
        sent = [picture for picture in handling.kept if recalled or not picture.is_folded_by(layout.fold)]
        if sent and refusal is Refusal.TEXT_ONLY and self._stated_vision(exchange) is None:
            handling.is_refused = True
            return True
        handling.left_out.update(more := self._withheld.next_to_try(exchange, sent))
        return bool(more)

    def source(self, exchange: Exchange) -> Source | None:
        handling, capacity = self._handlings.get(exchange), exchange.capacity
        if not handling or not capacity or not (pictures := self._retrievable(exchange, handling)):
            return None
        return Retrieval(exchange, pictures, capacity.window, self._settings.recall_margin, self._vectors, self._notes)

    def outcome(self, exchange: Exchange) -> str:
        """For the X-Context-Images header. Empty if every image is sent as it came."""
        if not (handling := self._handlings.get(exchange)):
            return ""
        layout = _layout(exchange)
        counts = Counter(_way_of(picture, handling, layout) for picture in handling.pictures)
        counts["recalled"] = sum(len(addition.parts) for addition in layout.additions)
        ways = ("direct", "described", "placeholder", "recalled") if counts["direct"] < len(handling.pictures) else ()
        return ", ".join(f"{way}={counts[way]}" for way in ways if counts[way])

    def after(self, exchange: Exchange) -> None:
        """Called on the event loop after each accepted request."""
        self._describer.accept(exchange)
        if not (handling := self._handlings.pop(exchange, None)):
            return
        if handling.is_refused:
            self._sight.learn_text_only(exchange)
        self._withheld.confirm(exchange, handling.left_out)
        self._withheld.acquit(exchange, (picture for picture in handling.kept if picture.is_newest))
        # Nothing is spent on a one-off request, or on its retries.
        length = len(exchange.request.conversation)
        if exchange.client.is_task or self._first_lengths.setdefault(exchange.scope, length) == length:
            return
        if _is_near_fold(exchange, exchange.request):
            self._work_ahead(exchange, handling)

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
        self._calls.cancel(lambda key: isinstance(key, tuple) and key[:2] == ("image", owner))
        self._describer.forget(owner)
        self._notes.forget(owner)

    def describe(self) -> str:
        """For the start-up message: where images go to be described."""
        settings = self._settings
        if not (settings.enabled and self._may_call and settings.describes):
            return ""
        model = settings.model or "each request's own model, if it sees them,"
        return f"To be described, images go to {model} at {settings.url or 'the same upstream'}."

    def _stated_vision(self, exchange: Exchange) -> bool | None:
        return True if self._settings.mode == "direct" else self._rule_for(exchange.request.model).vision

    def _retrievable(self, exchange: Exchange, handling: _Handling) -> list[Picture]:
        if self._settings.mode not in ("auto", "retrieval") or not self._vectors.sees_images or exchange.client.is_task:
            return []
        return [picture for picture in handling.kept if picture.image.is_inline and picture.image.is_readable]

    def _work_ahead(self, exchange: Exchange, handling: _Handling) -> None:
        if pictures := self._retrievable(exchange, handling):
            self._calls.spawn(("image", *exchange.scope, "vectors"), partial(embed, self._vectors, exchange, pictures))
        if helper := self._describer.helper(exchange, sees=not handling.is_text_only):
            fold = _layout(exchange).fold
            wanted = [p for p in handling.pictures if not p.is_newest and p.image.key not in handling.descriptions]
            # Those that go next come first, and then those that went last.
            wanted.sort(key=lambda picture: (True, -picture.position) if picture.is_folded_by(fold) else (False, 0))
            self._describer.describe_later(exchange, helper, wanted)


def _layout(exchange: Exchange) -> Layout:
    return exchange.decision.layout if exchange.decision else Layout()


def _is_near_fold(exchange: Exchange, request: Request) -> bool:
    if not (capacity := exchange.capacity):
        return False
    return request.tokens * capacity.ratio + (request.reply_limit or 0) > _AHEAD * capacity.window


def _way_of(picture: Picture, handling: _Handling, layout: Layout) -> str:
    if picture.is_folded_by(layout.fold):
        return "described" if picture.image.key in handling.descriptions else "placeholder"
    if picture not in handling.stand_ins:
        return "direct"
    return "placeholder" if handling.stand_ins[picture] == PLACEHOLDER else "described"
