"""What an API's adapter provides, and the item building that adapters share."""

import hashlib
import marshal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from proxy.conversation.items import Call, Item, Kind
from proxy.wire.body import Json
from proxy.wire.content import Content, Meter, is_generated, read_arguments, skill_tokens

ITEM_FRAMING = 4
_CALL_FRAMING = 4


@dataclass(frozen=True)
class Api:
    name: str
    path: str
    history_field: str
    reply_limit_fields: tuple[str, ...]
    text_part: str
    read_item: Callable[[Json, Meter], Item]
    content_field: Callable[[Json], str]
    without_thinking: Callable[[Json], Json | None]


def content_hash(value: Any) -> bytes:
    # marshal is the cheapest exact serialisation of parsed JSON. Version 2 writes equal values alike.
    return hashlib.sha256(marshal.dumps(value, 2)).digest()


def read_call(call_id: str, name: str, arguments: object, meter: Meter) -> Call:
    written = arguments if isinstance(arguments, str) else repr(arguments or "")
    tokens = meter.tokenizer.count(name) + meter.tokenizer.count(written) + _CALL_FRAMING
    return Call(call_id, name, read_arguments(arguments), tokens)


def build_item(
    kind: Kind, content: Content, meter: Meter, *, calls: Sequence[Call] = (), answers: str | None = None
) -> Item:
    """The fingerprint holds what was said, not its form: clients move cache markers and drop old reasoning."""
    text = content.text
    text_tokens = meter.tokenizer.count(text)
    said = (kind.value, text, content.identity, [(call.id, call.name, call.arguments) for call in calls], answers)
    return Item(
        kind,
        content_hash(said),
        text,
        tokens=text_tokens + content.other_tokens + sum(call.tokens for call in calls) + ITEM_FRAMING,
        text_tokens=text_tokens,
        skill_tokens=min(skill_tokens(text, meter.tokenizer), text_tokens) if kind is not Kind.MODEL else 0,
        calls=tuple(calls),
        answers=answers,
        images=tuple(content.images),
        attachments=tuple(content.attachments),
        opaque=bool(content.images or content.attachments),
        editable=kind in (Kind.USER, Kind.RESULT),
        generated=kind is Kind.USER and is_generated(text),
    )
