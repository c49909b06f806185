"""The numbers that are kept about a request, and about our own work."""

from typing import NamedTuple

from msgspec import Struct

SPAN_KINDS = ("whole", "summarised", "indexed")
WHOLE, SUMMARISED, INDEXED = range(3)
Span = tuple[int, int, int]  # its kind, its messages and their tokens


class Figures(Struct, array_like=True, gc=False):
    """Stored by position: a new field goes last, with a default."""

    api: str
    model: str
    status: int
    outcome: str  # "completed", "interrupted", "failed" or "refused"
    action: str
    adjusted: tuple[str, ...]
    categories: tuple[int, ...]  # in the order of `Category`
    original: int
    is_partial: bool
    coverage: tuple[float, ...]
    window: int | None
    window_source: str
    reported: tuple[int, int, int] | None  # the provider's input, cached and output tokens
    planning_seconds: float
    first_output_seconds: float | None
    total_seconds: float
    is_new_fold: bool
    messages: int
    spans: list[Span]
    trail: tuple[int, ...]  # 16 bits of the hash of each of the last messages, to tell branches apart


class Sample(Struct, gc=False):
    id: str
    owner: str
    conversation: str
    at: float  # when the request began, so a slow one cannot pass for newer than it is
    is_task: bool
    figures: Figures
    has_client_key: bool = False  # not stored

    @property
    def is_accepted(self) -> bool:
        return 200 <= self.figures.status < 300

    def counts(self) -> tuple[int, ...]:
        """In the order of `Counts`. A request that the provider did not take has saved and spent nothing."""
        figures, tasks = self.figures, int(self.is_task)
        failures = int(figures.outcome in ("failed", "refused"))
        if not self.is_accepted:
            return 1, tasks, failures, 0, 0, 0, 0, 0, 0, 0, 0
        original, sent = figures.original, sum(figures.categories)
        reported = (1, *figures.reported) if figures.reported else (0, 0, 0, 0)
        return 1, tasks, failures, int(figures.is_new_fold), original, sent, max(original - sent, 0), *reported


class Counts(NamedTuple):
    requests: int = 0
    tasks: int = 0
    failures: int = 0
    folds: int = 0
    original_tokens: int = 0
    sent_tokens: int = 0
    saved_tokens: int = 0
    reported: int = 0  # requests with the provider's usage, which the rest are sums of
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0


class WorkCounts(NamedTuple):
    events: int
    input_tokens: int
    output_tokens: int


class Work(Struct, gc=False):
    owner: str
    conversation: str
    at: float
    kind: str
    what: str
    failure: str  # empty for a success
    counts: WorkCounts
