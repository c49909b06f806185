"""A provider's refusal of images, and the old images that a chat then has to do without."""

import enum
import re
from collections.abc import Iterable, Sequence

from cachetools import TTLCache

from proxy.exchange.exchange import Exchange
from proxy.images.pictures import Picture
from proxy.upstream.overflow import error_text

_SEEING = r"(?:images?(?:[ _](?:inputs?|url|content))?|vision(?: input)?|multi-?modal(?: input| content)?)"
# What follows tells "no images" from "no images of this kind, or in this place".
_UNQUALIFIED = r"(?!\w|[\w -]{0,12}(?:format|type|size|urls|larger| in |with))"
_TEXT_ONLY = re.compile(
    "|".join(
        [
            rf"(?:not|n't) (?:support|accept) {_SEEING}{_UNQUALIFIED}",
            rf"(?:^|[:.] ?|model ){_SEEING} (?:is|are) not supported(?! (?:in|for) (?:tool|assistant|system|role))",
            r"no endpoints found that support image input",
            r"image_url is only supported by certain models",
            r"unknown variant '?image_url",
            r"not an? (?:multi-?modal|vision)[\w -]{0,12}model|text-only (?:model|server)",
            r"at most 0 image",
            r"missing data required for image input",
            r"content\S{0,3} must be a string",
            r"only '?text'? content type is supported",
        ]
    ),
    re.M,
)
_IMAGES = 65_536


class Refusal(enum.Enum):
    TEXT_ONLY = enum.auto()
    SOME_IMAGE = enum.auto()  # unreadable, out of reach, too large, or one too many


def read_refusal(status: int, body: bytes) -> Refusal | None:
    text = error_text(status, body)
    if _TEXT_ONLY.search(text):
        return Refusal.TEXT_ONLY
    return Refusal.SOME_IMAGE if status == 413 or (status <= 500 and "image" in text) else None


class Withheld:
    """Errors seldom say which image is at fault, so the likely ones are left out first, and then all old ones.

    Lives on the event loop.
    """

    def __init__(self, seconds: float) -> None:
        self._suspects: TTLCache[tuple[str, ...], bool] = TTLCache(_IMAGES, seconds)
        self._confirmed: TTLCache[tuple[str, ...], bool] = TTLCache(_IMAGES, seconds)

    def holds(self, exchange: Exchange, picture: Picture) -> bool:
        return not picture.is_newest and (picture.image.is_broken or _key(exchange, picture) in self._confirmed)

    def next_to_try(self, exchange: Exchange, sent: Sequence[Picture]) -> list[Picture]:
        """Those of a refused request's images that the next try should leave out."""
        old = [picture for picture in sent if not picture.is_newest and picture.is_replaceable]
        refused_before = [picture for picture in old if _key(exchange, picture) in self._suspects]
        self._suspects.update({_key(exchange, picture): True for picture in sent if picture.is_newest})
        return refused_before or [picture for picture in old if not picture.image.is_readable] or old

    def confirm(self, exchange: Exchange, left_out: Iterable[Picture]) -> None:
        """The request was accepted without these, so the fault was not in its newest turn."""
        self._confirmed.update({_key(exchange, picture): True for picture in left_out})

    def acquit(self, exchange: Exchange, accepted: Iterable[Picture]) -> None:
        for picture in accepted:
            self._suspects.pop(_key(exchange, picture), None)


def _key(exchange: Exchange, picture: Picture) -> tuple[str, ...]:
    return *exchange.scope, exchange.request.model, picture.image.key
