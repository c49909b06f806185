"""The Responses adapter. New item types keep appearing, so calls and results are known by their shape."""

import json

from proxy.conversation.items import Item, Keep, Kind
from proxy.wire.api import Api, build_item, read_call
from proxy.wire.body import Json, objects
from proxy.wire.chat import read_message
from proxy.wire.content import Content, Meter, is_part, read_content, string
from proxy.wire.tools import measure_tools

_SETUP = ("additional_tools", "configuration_update", "compaction", "compaction_trigger", "mcp_list_tools")
_PASSING_NOTES = ("current_time_reminder", "reasoning_deadline")
_UNSEEN = ("item_reference", "compaction", "web_search_call", "file_search_call", "image_generation_call")
_ARGUMENT_FIELDS = ("arguments", "input", "action", "actions", "operation", "code", "queries")
_EDITABLE_RESULTS = (
    "function_call_output",
    "custom_tool_call_output",
    "local_shell_call_output",
    "shell_call_output",
    "apply_patch_call_output",
)
_UNREAD_FIELDS = ("type", "id", "call_id", "status", "tools", "encrypted_content", "result")


def _read_item(entry: Json, meter: Meter) -> Item:
    kind = string(entry.get("type")) or ("item_reference" if "id" in entry and "role" not in entry else "message")
    if kind == "message":
        return read_message(entry, meter)
    if kind == "reasoning":
        item = _reasoning(entry, meter)
    elif kind == "item_reference":
        # It stands for something that the model wrote, which may be reasoning or a call.
        item = build_item(Kind.MODEL, Content(identity=[entry.get("id")]), meter)
        item.reasoning = True
    elif kind.endswith("_output") or kind == "mcp_approval_response":
        item = _result(entry, kind, meter)
    elif kind.endswith("_call") or "call_id" in entry or kind == "mcp_approval_request":
        item = _call(entry, kind, meter)
    else:
        item = build_item(Kind.OTHER, Content(_readable(entry), identity=[entry]), meter)
        item.keep = Keep.ALWAYS if kind in _SETUP else Keep.NO if kind in _PASSING_NOTES else Keep.IF_ROOM
        item.opaque = item.keep is Keep.IF_ROOM
    item.opaque |= kind in _UNSEEN
    if entry.get("tools"):
        declared = measure_tools(entry["tools"], meter, all_mcp=kind == "mcp_list_tools")
        item.tool_tokens, item.mcp_tokens, item.keep = declared.plain, declared.mcp, Keep.ALWAYS
        if item.kind is Kind.RESULT:
            item.keep = Keep.FOUND_TOOLS
        item.tokens += declared.total
    return item


def _reasoning(entry: Json, meter: Meter) -> Item:
    thought = "".join(read_content(entry.get(name), meter).text for name in ("summary", "content"))
    item = build_item(Kind.MODEL, Content(other_tokens=meter.tokenizer.count(thought)), meter)
    item.reasoning, item.opaque = True, not entry.get("content")
    return item


def _call(entry: Json, kind: str, meter: Meter) -> Item:
    name = string(entry.get("name")) or kind.removesuffix("_call")
    if server := string(entry.get("server_label")):
        name = f"mcp__{server}__{name}"
    elif namespace := string(entry.get("namespace")):
        name = f"{namespace.removesuffix('__')}__{name}"
    given = {key: entry[key] for key in _ARGUMENT_FIELDS if entry.get(key)}
    arguments = next(iter(given.values())) if len(given) == 1 else given
    arguments = {"input": arguments} if isinstance(arguments, list) else arguments
    call = read_call(string(entry.get("call_id") or entry.get("id")), name, arguments, meter)
    # A tool that the provider ran carries its own output.
    output = _output(entry.get("output") or entry.get("results") or _logs(entry), meter)
    item = build_item(Kind.MODEL, output, meter, calls=[call])
    item.hosted = bool(output.text)
    return item


def _logs(entry: Json) -> str:
    return "\n".join(string(output.get("logs")) for output in objects(entry.get("outputs")))


def _result(entry: Json, kind: str, meter: Meter) -> Item:
    output = entry.get("output")
    content = Content(_readable(entry)) if output is None else _output(output, meter)
    answers = string(entry.get("call_id") or entry.get("approval_request_id") or entry.get("id"))
    item = build_item(Kind.RESULT, content, meter, answers=answers)
    item.editable = kind in _EDITABLE_RESULTS and isinstance(output, str | list)
    return item


def _output(value: object, meter: Meter) -> Content:
    """Text or parts. A new tool may answer with any other JSON, which counts as its text."""
    if value is None or all(map(is_part, value if isinstance(value, list) else [value])):
        return read_content(value, meter)
    return Content(json.dumps(value, ensure_ascii=False))


def _readable(entry: Json) -> str:
    fields = {key: value for key, value in entry.items() if key not in _UNREAD_FIELDS and "encrypted" not in key}
    return json.dumps(fields, ensure_ascii=False) if fields else ""


RESPONSES = Api(
    name="responses",
    path="/responses",
    history_field="input",
    reply_limit_fields=("max_output_tokens",),
    text_part="input_text",
    read_item=_read_item,
    content_field=lambda entry: "content" if "role" in entry else "output",
    without_thinking=lambda entry: None if entry.get("type") == "reasoning" else entry,
)
