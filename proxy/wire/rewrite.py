"""Writes the body that a layout describes. Whatever the layout does not mention stays as the client sent it."""

from collections.abc import Sequence

from proxy.conversation.history import Conversation
from proxy.conversation.items import Item, Kind, per_item
from proxy.conversation.layout import OWN_TAG, Addition, Excerpt, Fold, Layout
from proxy.wire.body import Json
from proxy.wire.content import CACHE_MARKERS, with_prefix, with_suffix, with_text
from proxy.wire.request import Request

_MAX_MARKERS = 4


def rewrite(request: Request, layout: Layout, marker: Json | None = None, *, drops_thinking: bool = False) -> Json:
    """`marker` is the upstream's cache marker, to put after the digest."""
    api, conversation, fold = request.api, request.conversation, layout.fold
    positions, sources = layout.positions(len(conversation)), conversation.sources
    entries = {index: request.entries[index] for index in (*conversation.system, *(sources[at] for at in positions))}

    for at, text in _new_texts(conversation, fold, positions).items() if fold else ():
        entry = entries[sources[at]]
        field = api.content_field(entry)
        # What stands in for an image is text in the entry, but no part of the item's text.
        stand_ins = (image.stand_in for image in conversation.items[at].images if image.stand_in)
        text = "\n\n".join((text, *stand_ins))
        entries[sources[at]] = entry | {field: with_text(entry.get(field), text, api.text_part)}
    attached: list[Excerpt | Addition] = [*layout.inserts, *layout.additions]
    for insert in attached:
        entry = entries[sources[insert.position]]
        field = api.content_field(entry)
        if conversation.items[insert.position].kind is Kind.USER:
            shown = insert.parts if isinstance(insert, Addition) else ()
            content = with_prefix(entry.get(field), insert.text, api.text_part, shown=shown)
        else:
            content = with_suffix(entry.get(field), insert.text, api.text_part)
        entries[sources[insert.position]] = entry | {field: content}
    if stale := len(conversation) if drops_thinking else fold and fold.strips_thinking and fold.anchor:
        for at in positions:
            if at < stale and conversation.items[at].kind is Kind.MODEL:
                if stripped := api.without_thinking(entries[sources[at]]):
                    entries[sources[at]] = stripped
                else:
                    del entries[sources[at]]

    ordered: dict[float, Json] = dict(entries.items())
    if fold and fold.digest.text:
        _place_digest(request, fold, ordered, marker if marker and _has_room_for_marker(request) else None)
    return request.body | {api.history_field: [ordered[index] for index in sorted(ordered)]}


def _new_texts(conversation: Conversation, fold: Fold, positions: Sequence[int]) -> dict[int, str]:
    texts = {clip.position: clip.text for clip in fold.clips}
    # An insert follows a tool's output, so that output must not be able to write one itself.
    for at in positions:
        if _has_own_tag(item := conversation.items[at]):
            texts[at] = OWN_TAG.sub("(", texts.get(at, item.text))
    return texts


@per_item
def _has_own_tag(item: Item) -> bool:
    return item.kind is Kind.RESULT and item.editable and bool(OWN_TAG.search(item.text))


def _place_digest(request: Request, fold: Fold, entries: dict[float, Json], marker: Json | None) -> None:
    """In the first message after the cut if that is the user's, since many templates refuse two in a row."""
    conversation = request.conversation
    index: float = conversation.sources[fold.cut] if fold.cut < len(conversation) else len(request.entries)
    if fold.cut == len(conversation) or conversation.items[fold.cut].kind is not Kind.USER:
        index -= 0.5
    entry = entries.get(index, {"role": "user"})
    content = with_prefix(entry.get("content"), fold.digest.text, request.api.text_part, marker)
    entries[index] = entry | {"content": content}


def _has_room_for_marker(request: Request) -> bool:
    """Providers take four markers, and the client's own come first."""
    holders = [request.body, *request.entries]
    if isinstance(tools := request.body.get("tools"), list):
        holders += tools
    for entry in request.entries:
        if isinstance(parts := entry.get(request.api.content_field(entry)), list):
            holders += parts
    used = sum(isinstance(holder, dict) and any(key in holder for key in CACHE_MARKERS) for holder in holders)
    return used < _MAX_MARKERS - 1  # OpenAI sets one of its own
