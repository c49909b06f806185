"""The Chat Completions adapter."""

from proxy.conversation.items import Call, Item, Keep, Kind
from proxy.errors import bad_request
from proxy.wire.api import Api, build_item, read_call
from proxy.wire.body import Json
from proxy.wire.content import THINKING_PARTS, Meter, read_content, string

ROLES = {
    "system": Kind.SYSTEM,
    "developer": Kind.SYSTEM,
    "user": Kind.USER,
    "assistant": Kind.MODEL,
    "tool": Kind.RESULT,
    "function": Kind.RESULT,
}
_REASONING_TEXT = ("reasoning_content", "reasoning")
_BOUND_THINKING = ("thinking_blocks", "reasoning_details")


def read_message(message: Json, meter: Meter) -> Item:
    if not (role := string(message.get("role"))):
        raise bad_request("a message needs a role")
    kind = ROLES.get(role, Kind.OTHER)
    content = read_content(message.get("content"), meter)
    reasoning = max((string(message.get(name)) for name in _REASONING_TEXT), key=len)
    content.other_tokens += meter.tokenizer.count(reasoning) + meter.tokenizer.count(string(message.get("name")))
    answers = string(message.get("tool_call_id") or message.get("name")) if kind is Kind.RESULT else None
    item = build_item(kind, content, meter, calls=_calls(message, meter), answers=answers)
    item.opaque |= any(message.get(name) for name in (*_BOUND_THINKING, "audio"))
    is_bare = kind is Kind.MODEL and not (item.calls or item.opaque)
    item.is_prose = is_bare and isinstance(message.get("content"), str)
    item.keep = Keep.IF_ROOM if kind is Kind.OTHER else Keep.NO
    return item


def _calls(message: Json, meter: Meter) -> list[Call]:
    entries = message.get("tool_calls") or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise bad_request("tool_calls must be a list of objects")
    if isinstance(legacy := message.get("function_call"), dict):
        entries = [*entries, {"id": legacy.get("name"), "function": legacy}]
    calls = []
    for entry in entries:
        inner = entry.get("function") or entry.get("custom")
        inner = inner if isinstance(inner, dict) else {}
        arguments = inner.get("arguments", inner.get("input"))
        calls.append(read_call(string(entry.get("id")), string(inner.get("name")), arguments, meter))
    return calls


def _without_thinking(message: Json) -> Json:
    kept = {key: value for key, value in message.items() if key not in _BOUND_THINKING}
    if isinstance(parts := kept.get("content"), list):
        kept["content"] = [p for p in parts if not (isinstance(p, dict) and p.get("type") in THINKING_PARTS)] or ""
    return kept


CHAT = Api(
    name="chat",
    path="/chat/completions",
    history_field="messages",
    reply_limit_fields=("max_completion_tokens", "max_tokens"),
    text_part="text",
    read_item=read_message,
    content_field=lambda _: "content",
    without_thinking=_without_thinking,
)
