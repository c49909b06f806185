"""Message content, a string or a list of parts, which both APIs shape alike."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from proxy.conversation.items import Image
from proxy.errors import bad_request
from proxy.tokens.images import ImagePricing
from proxy.tokens.text import Tokenizer
from proxy.wire.body import Json
from proxy.wire.images import is_image, read_image

CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")
THINKING_PARTS = ("thinking", "redacted_thinking")
_TEXT_FIELDS = ("text", "refusal")
_STREAM_FIELDS = ("stdout", "stderr")
_SKILL_TAG = re.compile(r"<(available_skills|skills_instructions|skill_content|skill)[ >]")
# What Codex sends in the user's role.
_GENERATED = re.compile(r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|skill)>)")


@dataclass(frozen=True)
class Meter:
    """How one family of models counts."""

    tokenizer: Tokenizer
    pricing: ImagePricing
    mcp_prefixes: tuple[str, ...]

    def is_mcp(self, name: str) -> bool:
        return name.startswith(("mcp__", *self.mcp_prefixes))


@dataclass
class Content:
    text: str = ""
    other_tokens: int = 0
    images: list[Image] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    identity: list[object] = field(default_factory=list)  # the parts that are not text, for the history's hash


def read_content(value: object, meter: Meter) -> Content:
    if value is None or isinstance(value, str):
        return Content(value or "")
    content, texts = Content(), []
    for part in _parts(value):
        if isinstance(part, str):
            texts.append(part)
        elif not isinstance(part, dict):
            raise bad_request("content must be a string or a list of parts")
        elif (text := _part_text(part)) is not None:
            texts.append(text)
        else:
            _add_attachment(content, part, meter)
    content.text = "\n".join(texts)
    return content


def is_part(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, dict) and ("type" in value or _part_text(value) is not None))


def _part_text(part: Json) -> str | None:
    for name in _TEXT_FIELDS:
        if isinstance(part.get(name), str):
            return str(part[name])
    if "stdout" in part:
        outcome = part.get("outcome")
        code = outcome.get("exit_code") if isinstance(outcome, dict) else None
        lines = [*(string(part.get(name)) for name in _STREAM_FIELDS), f"Exit code: {code}" if code else ""]
        return "\n".join(filter(None, lines))
    return None


def _add_attachment(content: Content, part: Json, meter: Meter) -> None:
    kind = string(part.get("type"))
    if kind in THINKING_PARTS:
        content.other_tokens += meter.tokenizer.count(string(part.get("thinking")))
        return
    if is_image(part):
        content.images.append(image := read_image(part, meter.pricing))
        content.other_tokens += image.tokens
        content.identity.append(image.key)
    else:
        content.attachments.append("audio" if "audio" in kind else "file")
        content.identity.append(without_markers(part))


def without_markers(part: Json) -> Json:
    return {key: value for key, value in part.items() if key not in CACHE_MARKERS}


def image_parts(value: object) -> list[Json]:
    """One for each of the item's `images`."""
    return [part for part in _parts(value) if _is_image_part(part)]


def _is_image_part(part: object) -> bool:
    return isinstance(part, dict) and is_image(part) and _part_text(part) is None


def _parts(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def read_arguments(value: object) -> dict[str, str]:
    """A call's arguments as plain text by name, so that paths and code read without JSON's escapes."""
    if isinstance(value, str):
        try:
            parsed = json.loads(value)
        except ValueError, RecursionError:
            parsed = None
        if not isinstance(parsed, dict):
            return {"input": value}
        value = parsed
    return {key: _plain(inner) for key, inner in value.items()} if isinstance(value, dict) else {}


def _plain(value: object) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return " ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def skill_tokens(text: str, tokenizer: Tokenizer) -> int:
    total = at = 0
    while (opening := _SKILL_TAG.search(text, at)) and (end := text.find(f"</{opening[1]}>", opening.end())) >= 0:
        at = end + len(opening[1]) + 3
        total += tokenizer.count(text[opening.start() : at])
    return total


def is_generated(text: str) -> bool:
    return bool(_GENERATED.match(text))


def with_text(value: Any, text: str, part_type: str) -> Any:
    """The content with all its text replaced. Other parts, and the last text part's cache marker, stay."""
    if not isinstance(value, list):
        return text
    texts = [part for part in value if isinstance(part, dict) and _part_text(part) is not None]
    others = [part for part in value if isinstance(part, dict) and _part_text(part) is None]
    if texts and "stdout" in texts[-1]:
        return [{**texts[-1], "stdout": text, "stderr": ""}]
    markers = {key: part[key] for part in texts for key in CACHE_MARKERS if key in part}
    return [{"type": part_type, "text": text, **markers}, *others]


def with_stand_ins(value: Any, texts: Sequence[str], part_type: str) -> Any:
    """The content with each image replaced by its text, unless that is empty."""
    remaining, parts = iter(texts), []
    for part in _parts(value):
        if _is_image_part(part) and (text := next(remaining)):
            part = {"type": part_type, "text": text, **{key: part[key] for key in CACHE_MARKERS if key in part}}
        parts.append(part)
    # Some text-only models take nothing but a string.
    if all(isinstance(part, dict) and part.keys() == {"type", "text"} for part in parts):
        return "\n\n".join(filter(None, (string(part["text"]) for part in parts)))
    return parts


def with_prefix(value: Any, text: str, part_type: str, marker: Json | None = None, shown: Sequence[Json] = ()) -> Any:
    """`shown` are parts that follow the text."""
    if not isinstance(value, list) and not marker and not shown:
        return f"{text}\n\n{value}" if value else text
    parts = value if isinstance(value, list) else [{"type": part_type, "text": value}] if value else []
    return [{"type": part_type, "text": f"{text}\n\n", **(marker or {})}, *shown, *parts]


def with_suffix(value: Any, text: str, part_type: str) -> Any:
    if not isinstance(value, list):
        return f"{value or ''}\n\n{text}"
    if value and isinstance(last := value[-1], dict) and "stdout" in last:
        return [*value[:-1], {**last, "stdout": f"{string(last['stdout'])}\n\n{text}"}]
    return [*value, {"type": part_type, "text": f"\n\n{text}"}]
