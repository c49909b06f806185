"""The pieces of text chosen for one digest, insert or clip, and what they are estimated to cost."""

from collections import defaultdict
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


def _contains(outer: Span, inner: Span) -> bool:
    return outer.position == inner.position and outer.start <= inner.start and inner.end <= outer.end


class Selection:
    """A corrected value is only ever chosen together with its correction, and a quote with its time stamp."""

    def __init__(self, archive: Archive, in_prompt: Callable[[Span], bool], gap_tokens: int = 1) -> None:
        self.archive, self.tokens = archive, 0.0
        self._in_prompt, self._gap_tokens = in_prompt, gap_tokens
        self._purchases: list[tuple[list[Span], float]] = []
        self._held: dict[int, list[Span]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._purchases)

    @property
    def spans(self) -> list[Span]:
        return merged(span for spans, _ in self._purchases for span in spans)

    def holds(self, span: Span) -> bool:
        return any(_contains(held, span) for held in self._held.get(span.position, ()))

    def add(self, span: Span, limit: float) -> bool:
        """Takes the span unless the selection would then cost more than `limit`."""
        wanted, cost = [*self.archive.headings.stamp_over(span.position), span], 0.0
        bundle: list[Span] = []
        while wanted:
            piece = wanted.pop()
            if any(_contains(other, piece) for other in bundle) or self.holds(piece) or self._in_prompt(piece):
                continue
            cost += self._cost(piece)
            if self.tokens + cost > limit:
                return False
            bundle.append(piece)
            wanted += self.archive.statements.corrections_of(piece, self.archive.text(piece))
        for piece in bundle:
            self._held[piece.position].append(piece)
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
                bundle, cost = self._purchases.pop()
                self.tokens -= cost
                for piece in bundle:
                    self._held[piece.position].remove(piece)
        quoted = sum((span.end - span.start) * self.archive.rates[span.position] for span in spans)
        return Excerpt(position, text, tokens, tuple(spans), round(quoted))

    def _cost(self, span: Span) -> float:
        held = self._held.get(span.position, ())
        overlap = sum(max(min(span.end, other.end) - max(span.start, other.start), 0) for other in held)
        rate = self.archive.rates[span.position]
        rate *= _BARS if self.archive.items[span.position].kind is Kind.RESULT else 1
        touches = any(other.start <= span.end and span.start <= other.end for other in held)
        framing = 0 if touches else self._gap_tokens if held else LABEL_TOKENS
        return max(span.end - span.start - overlap, 0) * rate + framing
