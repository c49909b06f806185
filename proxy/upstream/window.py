"""A model's context window."""

import re
from dataclasses import dataclass

# OpenAI keeps 128,000 tokens of these windows for the reply, whatever the request asks for.
_INPUT_LIMITS = (
    (re.compile(r"(^|[/:.])gpt-5(?!\d)"), 400_000, 272_000),
    (re.compile(r"(^|[/:.])gpt-5\.6(?!\d)"), 1_050_000, 922_000),
)


@dataclass(frozen=True)
class Window:
    tokens: int
    source: str
    input_limit: int | None = None
    """Set where the prompt alone has a limit below `tokens`."""


def known_input_limit(model: str, tokens: int) -> int | None:
    return next((limit for name, total, limit in _INPUT_LIMITS if tokens == total and name.search(model.lower())), None)
