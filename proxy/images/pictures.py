"""The images of one request, and the request with text for some of them."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from proxy.conversation.history import Conversation
from proxy.conversation.items import Image, Item, Kind, per_item
from proxy.conversation.layout import Fold
from proxy.errors import ProxyError
from proxy.images.prompts import caption
from proxy.tokens.text import Tokenizer
from proxy.wire.body import Json
from proxy.wire.content import image_parts, with_stand_ins
from proxy.wire.images import url_of
from proxy.wire.request import Request


@dataclass(frozen=True, eq=False)
class Picture:
    """One image in its place in a request."""

    image: Image
    part: Json
    item: Item
    index: int  # of its entry
    position: int
    is_newest: bool  # it is in the newest turn
    is_replaceable: bool  # its entry can hold text instead, which a computer call's output cannot

    @property
    def url(self) -> str:
        return url_of(self.part)

    def is_folded_by(self, fold: Fold | None) -> bool:
        if not fold or self.item.kind is Kind.SYSTEM:
            return False
        return self.position < fold.cut and self.position not in fold.carried


def pictures_of(request: Request) -> list[Picture]:
    conversation, pictures = request.conversation, []
    holders = [index for index, item in enumerate(conversation.sent) if item.images]
    newest = _newest_turn(conversation) if holders else 0
    for index in holders:
        item, entry = conversation.sent[index], request.entries[index]
        content, position = entry.get(request.api.content_field(entry)), bisect_left(conversation.sources, index)
        is_replaceable = "role" in entry or isinstance(content, list)
        for image, part in zip(item.images, image_parts(content), strict=False):
            pictures.append(Picture(image, part, item, index, position, position >= newest, is_replaceable))
    return pictures


def _newest_turn(conversation: Conversation) -> int:
    """The last message, or the last run of results. What came before is old even if unanswered, as after an error."""
    position, items = max(conversation.newest, 0), conversation.items
    while position and items[position - 1].kind is items[position].kind is Kind.RESULT:
        position -= 1
    return position


def check_newest(request: Request, pictures: Sequence[Picture]) -> None:
    for picture in pictures:
        if picture.is_newest and picture.image.is_broken:
            where = f"{request.api.history_field}[{picture.index}]"
            message = f"{where}: an image's data URL does not hold valid base64. Attach the image again."
            raise ProxyError(400, "invalid_base64", message, where)


def with_texts(
    request: Request, pictures: Sequence[Picture], descriptions: Mapping[str, str], stand_ins: Mapping[Picture, str]
) -> Request:
    """Descriptions, by image key, are for search. Stand-ins are sent. Neither changes the history's hash."""
    if not descriptions and not stand_ins:
        return request
    texts: dict[int, list[tuple[str, str]]] = {}
    for picture in pictures:
        texts.setdefault(picture.index, []).append(
            (descriptions.get(picture.image.key, ""), stand_ins.get(picture, ""))
        )
    api, sent, entries = request.api, list(request.conversation.sent), list(request.entries)
    for index, pairs in texts.items():
        if any(map(any, pairs)):
            sent[index] = _with_texts(sent[index], tuple(pairs), request.meter.tokenizer)
        if any(replacements := [text for _, text in pairs]):
            field = api.content_field(entry := entries[index])
            entries[index] = entry | {field: with_stand_ins(entry[field], replacements, api.text_part)}
    conversation = Conversation(sent, captioned=len(descriptions))
    return replace(request, conversation=conversation, entries=entries if stand_ins else request.entries)


@per_item
def _with_texts(item: Item, texts: tuple[tuple[str, str], ...], tokenizer: Tokenizer) -> Item:
    """The texts stay out of `text`, from which a user's rules and memories are read."""
    images = tuple(
        image._replace(
            caption=caption(description), stand_in=text, tokens=tokenizer.count(text) + 1 if text else image.tokens
        )
        for image, (description, text) in zip(item.images, texts, strict=True)
    )
    return replace(
        item,
        images=images,
        tokens=item.tokens + sum(new.tokens - old.tokens for new, old in zip(images, item.images, strict=True)),
        caption_tokens=sum(tokenizer.count(image.caption) for image in images),
        opaque=bool(item.attachments) or not all(image.stand_in for image in images),
        memo={},
    )
