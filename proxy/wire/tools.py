"""Tool declarations: their size, and shorter descriptions as a last resort."""

import json
from typing import Any, NamedTuple

from proxy.text.chunks import sentences
from proxy.wire.body import Json, objects
from proxy.wire.content import Meter, string

# Characters left to a tool's description and to a parameter's, tried in turn.
_LENGTHS = ((240, 120), (160, 60), (120, 0), (60, 0), (30, 0), (0, 0))
_RUN_BY_CLIENT = (None, "function", "custom", "namespace", "local_shell", "apply_patch")
_LITERAL_KEYS = ("enum", "const", "default", "examples")


class ToolTokens(NamedTuple):
    plain: int = 0
    mcp: int = 0

    @property
    def total(self) -> int:
        return self.plain + self.mcp


def measure_tools(tools: Any, meter: Meter, *, all_mcp: bool = False) -> ToolTokens:
    """Counted as JSON, which open models' templates print. OpenAI's own form is somewhat smaller."""
    plain = mcp = 0
    for tool in tools if isinstance(tools, list) else [tools]:
        tokens = meter.tokenizer.count(json.dumps(tool, ensure_ascii=False))
        if all_mcp or _is_mcp(tool, meter):
            mcp += tokens
        else:
            plain += tokens
    return ToolTokens(plain, mcp)


def _is_mcp(tool: object, meter: Meter) -> bool:
    if not isinstance(tool, dict):
        return False
    inner = tool.get("function") or tool.get("custom") or tool
    return tool.get("type") == "mcp" or (isinstance(inner, dict) and meter.is_mcp(string(inner.get("name"))))


def has_hosted_tools(body: Json) -> bool:
    """Whether the provider may run a tool itself, such as a web search."""
    kinds = (tool.get("type") for tool in objects(body.get("tools")))
    return "web_search_options" in body or any(kind not in _RUN_BY_CLIENT for kind in kinds)


def shorten_tools(tools: Any, limit: int, meter: Meter) -> Any:
    """The longest descriptions that fit. Names, types and required lists never change."""
    for lengths in _LENGTHS:
        shorter = _shortened(tools, *lengths)
        if measure_tools(shorter, meter).total <= limit:
            break
    return shorter


def _shortened(value: Any, length: int, parameter_length: int) -> Any:
    if isinstance(value, list):
        return [_shortened(inner, length, parameter_length) for inner in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, inner in value.items():
        if key == "description" and isinstance(inner, str):
            # A namespace must have a description, and so must some providers' functions.
            if length or "name" in value:
                result[key] = _opening(inner, length) or string(value.get("name"))
        elif key in _LITERAL_KEYS:
            result[key] = inner
        else:
            result[key] = _shortened(inner, parameter_length if key == "parameters" else length, parameter_length)
    return result


def _opening(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    whole = [end for _, end in sentences(text[: length + 2]) if end <= length]
    return text[: whole[-1]] if whole else text[:length].rsplit(" ", 1)[0]
