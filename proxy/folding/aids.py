"""What the model-backed features lend to one request. Folding works without any of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from proxy.conversation.layout import Addition, Layout, Summary
from proxy.planner.meaning import Models
from proxy.wire.request import Request


class Source(Protocol):
    """Attaches something to a request. It is called in a worker thread, and again if the request is planned again."""

    @property
    def reserve(self) -> int:
        """The tokens that a fold keeps free for it."""

    def additions(self, request: Request, layout: Layout, room: int) -> Sequence[Addition]:
        """All that it has attached since the layout's fold, and what the newest turn needs.

        Together, with JOINT_TOKENS each, they stay within `room`. Each goes on an editable item after the cut.
        """


@dataclass(frozen=True)
class Aids:
    strips_thinking: bool = False
    summaries: Callable[[], Sequence[Summary]] = tuple
    sources: Sequence[Source] = ()
    models: Models | None = None
