"""The pieces of text chosen for one digest, insert or clip, and what they are estimated to cost."""

from bisect import bisect_left
from collections.abc import Callable, Iterable

import numpy as np

from proxy.conversation.items import Kind
from proxy.conversation.layout import Excerpt, Span
from proxy.planner.archive import Archive, Mask, Scores
from proxy.planner.quoting import LABEL_TOKENS, merged

Count = Callable[[str], int]

# Filling stops after so many candidates in a row did not fit.
_PATIENCE = 12
_BARS = 1.1


def _is_within(span: Span, others: list[Span]) -> bool:
    return bool(others) and any(at == span.position and a <= span.start and span.end <= b for at, a, b in others)


class Selection:
    """A corrected value is only ever chosen together with its correction, and a quote with its time stamp."""

    def __init__(self, archive: Archive, in_prompt: Callable[[Span], bool], gap_tokens: int = 1) -> None:
        self.archive, self.tokens = archive, 0.0
        self._in_prompt, self._gap_tokens = in_prompt, gap_tokens
        self._purchases: list[tuple[list[Span], float]] = []
        self._held: list[Span] = []  # in order, and none touches another

    def __bool__(self) -> bool:
        return bool(self._purchases)

    @property
    def spans(self) -> list[Span]:
        return merged(self._held)

    def holds(self, span: Span) -> bool:
        return _is_within(span, self._held[self._touching(span)])

    def add(self, span: Span, limit: float) -> bool:
        """Takes the span unless the selection would then cost more than `limit`."""
        wanted, cost = [*self.archive.headings.stamp_over(span.position), span], 0.0
        bundle: list[Span] = []
        while wanted:
            piece = wanted.pop()
            where = self._touching(piece)
            if self._in_prompt(piece) or _is_within(piece, bundle + self._held[where]):
                continue
            cost += self._cost(piece, where)
            if self.tokens + cost > limit:
                return False
            bundle.append(piece)
            wanted += self.archive.statements.corrections_of(piece, self.archive.text(piece))
        for piece in bundle:
            self._hold(piece)
        if bundle:
            self._purchases.append((bundle, cost))
            self.tokens += cost
        return True

    def fill(self, spans: Iterable[Span], limit: float) -> None:
        misses = 0
        for span in spans:
            misses = 0 if self.add(span, limit) else misses + 1
            if misses > _PATIENCE:
                return

    def fill_best(self, scores: Scores, allowed: Mask, limit: float, among: slice = slice(0, None)) -> None:
        candidates = np.flatnonzero(allowed[among]) + among.start
        best_first = candidates[np.argsort(-scores[candidates], kind="stable")]
        self.fill(map(self.archive.span, best_first.tolist()), limit)

    def written(self, position: int, write: Callable[[list[Span]], str], count: Count, limit: int) -> Excerpt:
        """Counts the real text, and gives back the latest choices until it is within `limit`."""
        while (tokens := count(text := write(spans := self.spans))) > limit and self._purchases:
            goal = self.tokens - (tokens - limit) * min(self.tokens / tokens, 1)
            while self._purchases and self.tokens >= goal:
                self.tokens -= self._purchases.pop()[1]
            self._held = []
            for piece in (piece for bundle, _ in self._purchases for piece in bundle):
                self._hold(piece)
        quoted = sum((span.end - span.start) * self.archive.rates[span.position] for span in spans)
        return Excerpt(position, text, tokens, tuple(spans), round(quoted))

    def _touching(self, span: Span) -> slice:
        first = bisect_left(self._held, (span.position, span.start))
        if first and (before := self._held[first - 1]).position == span.position and before.end >= span.start:
            first -= 1
        return slice(first, bisect_left(self._held, (span.position, span.end + 1), first))

    def _hold(self, span: Span) -> None:
        if touching := self._held[where := self._touching(span)]:
            span = Span(span.position, min(span.start, touching[0].start), max(span.end, touching[-1].end))
        self._held[where] = [span]

    def _cost(self, span: Span, where: slice) -> float:
        touching = self._held[where]
        overlap = sum(min(span.end, other.end) - max(span.start, other.start) for other in touching)
        rate = self.archive.rates[span.position]
        rate *= _BARS if self.archive.items[span.position].kind is Kind.RESULT else 1
        has_label = any(
            other.position == span.position for other in self._held[max(where.start - 1, 0) : where.stop + 1]
        )
        framing = 0 if touching else self._gap_tokens if has_label else LABEL_TOKENS
        return max(span.end - span.start - overlap, 0) * rate + framing
