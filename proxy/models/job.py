"""What is asked of a model, and how that can fail."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from proxy.wire.body import Json


class CallFailed(Exception):
    """The model gave no whole answer. It has been counted already."""

    def __init__(self, code: str = "error") -> None:
        super().__init__(code)
        self.code = code  # ours, never the provider's words, which may quote a key or a conversation


@dataclass(frozen=True)
class Job:
    purpose: str  # "summary", "memory" or "image"
    prompt: str
    max_tokens: int
    schema: Json | None = None  # for structured output, where the provider offers it
    image_url: str | None = None
    urgent: bool = False  # a request waits for it, so it does not give way
    before_try: Callable[[], Awaitable[None]] | None = None  # may raise, to stop the call
    on_spent: Callable[[int], None] | None = None  # told the tokens of each try
