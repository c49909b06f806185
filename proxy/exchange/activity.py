"""Work that contextfold does by itself, reported in numbers."""

from collections.abc import Callable
from dataclasses import dataclass

from proxy.access.identity import Caller


@dataclass(frozen=True)
class Activity:
    caller: Caller
    conversation: str
    kind: str  # "call" to a model, or the outcome of a "summary", an "image", an "embedding" or a "memory"
    what: str  # a call's purpose; else such as "written", "discarded", "added", "updated", "deleted", "recalled"
    failure: str | None = None  # a short fixed code, never a provider's words
    count: int = 1
    input_tokens: int = 0
    output_tokens: int = 0


Note = Callable[[Activity], None]  # may be called from any thread
