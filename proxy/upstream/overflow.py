"""Recognises the upstream's refusals that the proxy can repair."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Overflow:
    window: int | None
    prompt_tokens: int | None


def _patterns(*sources: str) -> list[re.Pattern[str]]:
    """`#` stands for the number to read."""
    return [re.compile(source.replace("#", r"(?<![\d.])(\d{1,10})(?!\d)")) for source in sources]


_MAX_TEXT = 8192
# Other fields (`input`, `failed_generation`) echo the conversation, which may quote any error.
_TEXT_FIELDS = ("error", "errors", "message", "msg", "detail", "code", "type", "metadata", "raw", "status_msg")
_ECHO = re.compile(r"""['"](?:input|failed_generation)\\?['"]: ?.*""", re.S)
_ERROR_MARK = re.compile(rb'"(?:error|detail|code|base_resp)"')

_RATE_LIMIT = re.compile(r"rate[ _-]?limit|tokens per (?:min|hour|day)|\btp[mdh]\b|quota|throttl|please wait")
_CONTEXT = r"context[ _](?:length|window|size|limit)"
_OVERFLOW = re.compile(
    "|".join(
        [
            rf"{_CONTEXT}[ _]?(?:is |was |has been )?exceed|contextwindowexceeded",
            rf"(?:exceed\w*|longer than|greater than|larger than|too (?:large|long) for)[^.\n]{{0,60}}{_CONTEXT}",
            r"maximum (?:context|prompt|input) length (?:is|of) \d",
            r"max_prompt_tokens_exceeded|exceeded (?:the )?model token limit",
            r"\b(?:prompt|input|conversation) (?:is )?too long",
            r"\b(?:prompt|input) (?:tokens?|length)[^.\n]{0,40}(?:exceed|longer than)",
            r"\bprompt (?:exceeds max|[^.\n]{0,30}longer than the maximum model length)",
            r"reduce the length of the (?:messages|prompt)",
            r"range of input length should be",
            r"context (?:the )?overflows",
            r"inputs tokens \+ max_new_tokens must be",
            # Old vLLM subtracts the prompt from the window. -1 is what clients send for "no limit".
            r"max_tokens must be at least 1, got -(?!1\b)\d",
        ]
    )
)
_WINDOW = _patterns(
    r"\bn_ctx\W{1,4}#",
    r"\d \+ \d+ > #",
    r"tokens > # maximum",
    r"# maximum context length",
    rf"(?:{_CONTEXT}|maximum (?:prompt|input|model) length)(?: is| of only| of|:)? \(?#",
    r"(?:tokens allowed|maximum allowed(?: input)? length)(?: is| of|:)? \(?#",
    # Not in brackets: MiniMax puts its error code there.
    r"limit(?: is| of|:)? #(?! (?:char|byte))",
    r"input length should be \[\d+, ?#\]",
    r"max_new_tokens must be <= #",
)
_PROMPT = _patterns(
    r"\bn_prompt_tokens\W{1,4}#",
    r"# \+ \d+ > \d",
    r"too long: # tokens",
    r"(?:resulted in|contains|request has) # (?:input )?tokens",
    r"(?:request|input|prompt) \(# tokens\)",
    r"(?:token count|(?:input|prompt) length)(?: of| is)? \(?#",
    r"prompt \((?:total )?length #",
    r"current length is #",
    r"# (?:tokens from the input|inputs tokens)",
)
_TOTAL = _patterns(r"requested (?:about )?# tokens (?:\(|in the messages)")
_COMPLETION = _patterns(
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"requested # output tokens",
    r"tokens'? is too large: #",
    r"\d \+ # > \d",
    r"and # max_new_tokens",
)


def read_overflow(status: int, body: bytes) -> Overflow | None:
    """`body` is an error reply, a 200 reply or the data of one stream event."""
    text = error_text(status, body)
    if not text or _RATE_LIMIT.search(text) or not _OVERFLOW.search(text):
        return None
    window = _number(_WINDOW, text)
    completion = _number(_COMPLETION, text) or 0
    if window and completion >= window:
        return None  # The reply limit alone fills the window, so folding cannot help.
    prompt = _number(_PROMPT, text)
    if prompt is None and (total := _number(_TOTAL, text)) and total > completion:
        prompt = total - completion
    return Overflow(window, prompt)


def is_stale_thinking(status: int, body: bytes) -> bool:
    """Whether Claude refused a thinking block because the history before it changed."""
    return "bound to a different conversation" in error_text(status, body)


def _number(patterns: list[re.Pattern[str]], text: str) -> int | None:
    for pattern in patterns:
        if match := pattern.search(text):
            return int(match[1]) or None
    return None


def error_text(status: int, body: bytes) -> str:
    """What the error says, in lower case. Empty if this is no error, or one about keys or rates."""
    if status in (401, 402, 403, 429):
        return ""
    failed = status >= 400
    if not failed and b"{" in body and not _ERROR_MARK.search(body):
        return ""
    raw = body.decode("utf-8-sig", "replace")
    document = _parse(raw)
    if document is None:
        # Under 200, broken JSON or an event stream may be a piece of an ordinary reply.
        text = raw if failed or not ("{" in raw or "data:" in raw) else ""
    else:
        text = "\n".join(_strings(document if failed else _errors_within(document)))
    text = _ECHO.sub("", text[:_MAX_TEXT].lower())
    text = text.replace("`", "").replace("\\u003e", ">").replace("&gt;", ">")
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None


def _errors_within(document: object) -> list[object]:
    """The parts of a 200 reply that report an error. Content is never among them."""
    found: list[object] = []
    for item in document[:4] if isinstance(document, list) else [document]:
        if not isinstance(item, dict):
            continue
        is_bare_error = item.keys() <= {"code", "message", "msg", "detail", "status", "request_id"}
        if is_bare_error or "error" in (item.get("type"), item.get("object")):
            found.append(item)
            continue
        choices = item.get("choices")
        holders = [item, item.get("response"), *(choices if isinstance(choices, list) else [])]
        found += [holder["error"] for holder in holders if isinstance(holder, dict) and holder.get("error")]
        found.append(item.get("base_resp"))
    return found


def _strings(value: object, depth: int = 0) -> Iterator[str]:
    if depth > 10:
        return
    if isinstance(value, str):
        # Gateways pass the provider's own JSON on as a string.
        inner = _parse(value) if value.lstrip().startswith(("{", "[")) else None
        yield from [value] if inner is None else _strings(inner, depth + 1)
    elif isinstance(value, list):
        for item in value[:8]:
            yield from _strings(item, depth + 1)
    elif isinstance(value, dict):
        for name in ("n_ctx", "n_prompt_tokens"):
            if isinstance(value.get(name), int):
                yield f"{name}: {value[name]}"
        for name in (*_TEXT_FIELDS, "response", "choices", "base_resp"):
            yield from _strings(value.get(name), depth + 1)
