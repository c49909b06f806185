"""One chat message or Responses item, as the model reads it."""

import enum
import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Concatenate, NamedTuple


class Kind(enum.Enum):
    SYSTEM = "system"
    USER = "user"
    MODEL = "assistant"
    RESULT = "tool"
    OTHER = "other"


class Keep(enum.IntEnum):
    """Whether an item is still sent as it is once the history around it is folded."""

    NO = 0
    IF_ROOM = 1  # a type that we do not know
    FOUND_TOOLS = 2  # what a tool search found, which the model can look up again
    ALWAYS = 3  # it changes tools or configuration, or stands for history that we cannot read


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict[str, str]
    tokens: int

    @property
    def text(self) -> str:
        if len(self.arguments) == 1:
            return f"{self.name}: {next(iter(self.arguments.values()))}"
        return f"{self.name}: " + "\n".join(f"{key}={value}" for key, value in self.arguments.items())


class Image(NamedTuple):
    """What is known of an image. Its bytes stay in the request."""

    key: str  # names its content, or its URL
    tokens: int
    is_inline: bool
    is_readable: bool  # we could tell its size
    is_broken: bool  # its base64 is not valid
    caption: str = ""  # a model's description, as it is searched and quoted
    stand_in: str = ""  # the text that is sent in its place


@dataclass(slots=True, eq=False)
class Item:
    """Read once and then shared between requests, so never changed."""

    kind: Kind
    fingerprint: bytes
    text: str = ""
    tokens: int = 0  # all of it: text, calls, images, reasoning and framing
    text_tokens: int = 0
    skill_tokens: int = 0
    tool_tokens: int = 0  # declarations that the item carries
    mcp_tokens: int = 0
    calls: tuple[Call, ...] = ()
    answers: str | None = None  # the id of the call that this is the result of
    images: tuple[Image, ...] = ()
    caption_tokens: int = 0
    attachments: tuple[str, ...] = ()  # "audio" or "file" for each other part that is not text
    keep: Keep = Keep.NO
    opaque: bool = False  # its true size cannot be known
    editable: bool = False  # its text can be replaced or added to
    is_prose: bool = False  # a model's message of nothing but text, which can be clipped
    reasoning: bool = False  # a reasoning item, which the items after it need
    generated: bool = False  # sent in the user's role, but written by the client program
    hosted: bool = False  # a call that the provider ran: its text is the output
    memo: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def from_tool(self) -> bool:
        return self.kind is Kind.RESULT or self.hosted

    @property
    def transcript_tokens(self) -> int:
        return self.text_tokens + sum(call.tokens for call in self.calls) + self.caption_tokens


def per_item[**Rest, Value](work: Callable[Concatenate[Item, Rest], Value]) -> Callable[Concatenate[Item, Rest], Value]:
    """Keeps a result with its item, so that a turn pays only for its new text. Arguments go by position."""

    @functools.wraps(work)
    def remembered(item: Item, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Value:
        key = (work, *args)
        if key not in item.memo:
            item.memo[key] = work(item, *args, **kwargs)
        value: Value = item.memo[key]
        return value

    return remembered


@per_item
def transcript(item: Item) -> str:
    """What is searched and quoted: the text, then the calls, then each attachment's caption or mark."""
    parts = [item.text, *(call.text for call in item.calls)]
    parts += (image.caption or "(image not shown)" for image in item.images)
    parts += (f"({kind} not shown)" for kind in item.attachments)
    return "\n".join(filter(None, parts))
