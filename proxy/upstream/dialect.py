"""What particular models and providers need in a rewritten request."""

import re

from proxy.settings.address import Address

# Dates (-20260101) and sizes (-1m, -7b) are not versions.
_VERSION = r"(?P<major>\d{1,2})(?:[-._](?P<minor>\d{1,2}))?(?![\da-z])"
_FAMILY = r"(?P<family>fable|opus|sonnet|haiku)"
_CLAUDE = (re.compile(rf"claude[-_. ]?{_VERSION}[-_. ]{_FAMILY}"), re.compile(rf"{_FAMILY}[-_. ]?{_VERSION}"))
_GPT = re.compile(r"(?:ft:)?gpt-(?P<major>\d)(?:\.(?P<minor>\d{1,2}))?(?![\da-z])")


def binds_thinking(model: str) -> bool:
    """Whether the model refuses its earlier thinking blocks once the history before them has changed."""
    for spelling in _CLAUDE:
        if match := spelling.search(model.lower()):
            return _version(match) >= ((5, 1) if match["family"] == "fable" else (5, 5))
    return False


def cache_marker(address: Address, model: str) -> dict[str, object] | None:
    """The fields that mark a content part as a cache breakpoint, where the upstream is known to take them."""
    model = model.lower()
    if address.within("api.openai.com") and (match := _GPT.match(model)) and _version(match) >= (5, 6):
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}
    if address.within("openrouter.ai") and model.lstrip("~").startswith(("anthropic/", "claude-")):
        return {"cache_control": {"type": "ephemeral"}}
    return None


def _version(match: re.Match[str]) -> tuple[int, int]:
    return int(match["major"]), int(match["minor"] or 0)
