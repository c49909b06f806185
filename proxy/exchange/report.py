"""What one request came to, and the response headers that say so."""

import os
import time
from dataclasses import dataclass, field

from proxy.folding.breakdown import Breakdown, Category
from proxy.folding.folder import Action
from proxy.upstream.headers import Headers
from proxy.upstream.window import Window
from proxy.wire.reply import Reply

_TOKEN_HEADERS = {category: f"X-Context-Tokens-{category}".encode() for category in Category}


@dataclass
class Report:
    """Numbers and ids only. It starts as a refusal, and is filled in as the request gets further."""

    # In order of time, so that the index of usage records grows at one end.
    request_id: str = field(default_factory=lambda: f"ctx_{time.time_ns() // 1_000_000:011x}{os.urandom(7).hex()}")
    conversation: str = "none"
    action: Action = Action.REFUSED
    breakdown: Breakdown = field(default_factory=Breakdown)
    original: int = 0
    has_unseen_history: bool = False
    window: Window | None = None
    adjusted: tuple[str, ...] = ()
    images: str = ""  # what became of images that were not sent as they came
    started: float = field(default_factory=time.perf_counter)
    planning_seconds: float = 0
    first_output_seconds: float | None = None
    total_seconds: float = 0
    status: int = 0  # 0 if the client left before there was one
    is_accepted: bool = False  # the provider answered with success
    is_complete: bool = False  # and the client was sent all of it
    waiting_for: str = "model"  # or "window", "image" or "fold"
    reply: Reply = field(default_factory=Reply)

    @property
    def is_partial(self) -> bool:
        return self.breakdown.partial or self.has_unseen_history

    def headers(self) -> Headers:
        tokens, coverage = self.breakdown.tokens, self.breakdown.coverage
        summarised, indexed = round(coverage.summarised, 2), round(coverage.indexed, 2)
        verbatim = max(round(sum(coverage)) - summarised - indexed, 0)
        shown = [category for category in Category if tokens[category] or category is not Category.OTHER]
        headers = [
            *((_TOKEN_HEADERS[category], b"%d" % tokens[category]) for category in shown),
            (b"X-Context-Tokens-Total", b"%d" % self.breakdown.total),
            (b"X-Context-Tokens-Original", b"%d" % self.original),
            (b"X-Context-Estimate", b"partial" if self.is_partial else b"complete"),
            (b"X-Context-Action", self.action.encode()),
            (b"X-Context-Window-Source", self.window.source.encode() if self.window else b"unknown"),
            (b"X-Context-Coverage", b"verbatim=%.2f, summarised=%.2f, indexed=%.2f" % (verbatim, summarised, indexed)),
            (b"X-Context-Request-Id", self.request_id.encode()),
            (b"X-Context-Conversation", self.conversation.encode()),
            (b"Server-Timing", b"plan;dur=%.1f" % (1000 * self.planning_seconds)),
        ]
        if self.window:
            headers.insert(-4, (b"X-Context-Window", b"%d" % self.window.tokens))
        if self.adjusted:
            headers.append((b"X-Context-Adjusted", ", ".join(self.adjusted).encode()))
        if self.images:
            headers.append((b"X-Context-Images", self.images.encode()))
        return headers
