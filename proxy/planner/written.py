"""Fits model-written summaries into a digest. One of a single position is a micro summary, and any other a block's."""

from collections.abc import Sequence

from proxy.conversation.items import transcript
from proxy.conversation.layout import Span, Summary
from proxy.planner.archive import Scores
from proxy.planner.quoting import defuse
from proxy.planner.selection import Count, Selection
from proxy.planner.tiers import HEADING_TOKENS, Allowance
from proxy.text.chunks import sentences

_BLOCK_LABEL = "Summary (a model's, not quotes):"
# A block summary is shortened no further than this. Those of less important ranges are left out instead.
_LEAST_TOKENS = 110
_NAMES_SHARE, _MOST_FOR_NAMES = 0.2, 90
_MICRO_NAMES = 4


class Written:
    """A summary may reword a value, so it comes only with the corrections of everything in its range."""

    def __init__(self, selection: Selection, count: Count) -> None:
        self._selection, self._archive, self._count = selection, selection.archive, count
        self._taken: list[tuple[int, str, list[Span]]] = []
        self.tokens = 0

    def add_blocks(self, written: Sequence[Summary], scores: Scores, room: float) -> list[Allowance]:
        """Shortens them alike until they fit. Returns their ranges, each with the room that is kept for its names."""
        blocks = self._best_first([summary for summary in written if summary.end - summary.start > 1], scores)
        ranges = []
        for index, summary in enumerate(blocks):
            share = room / max(min(len(blocks) - index, room // _LEAST_TOKENS), 1)
            names, before = min(_NAMES_SHARE * share, _MOST_FOR_NAMES), self.tokens + self._selection.tokens
            if self._add(summary, _BLOCK_LABEL, share - names - HEADING_TOKENS, share):
                ranges.append(Allowance(summary.start, summary.end, names))
                room -= self.tokens + self._selection.tokens - before + names + HEADING_TOKENS
        return ranges

    def add_micro(self, written: Sequence[Summary], scores: Scores, room: float, each: int) -> set[int]:
        """Returns the positions that got one."""
        limit, stale, done = self.tokens + self._selection.tokens + room, self._archive.statements.stale, set()
        for summary in self._best_first([summary for summary in written if summary.end - summary.start == 1], scores):
            item, left = self._archive.items[summary.start], limit - self.tokens - self._selection.tokens
            named = self._archive.statements.named(summary.start)
            names = [name for name in named if name not in summary.text and name not in stale][:_MICRO_NAMES]
            ending = f" Mentions: {'; '.join(names)}" if names else ""
            label = f"Summary of {summary.start + 1} ({item.kind.value}):"
            if self._add(summary, label, min(each, left / 2), left / 2, ending):
                done.add(summary.start)
        return done

    def lines(self) -> list[tuple[int, str]]:
        """With their positions. A digest that came out too long may have given a correction back."""
        holds = self._selection.holds
        return [(position, line) for position, line, fixes in self._taken if all(map(holds, fixes))]

    def _best_first(self, summaries: list[Summary], scores: Scores) -> list[Summary]:
        worth = {summary: scores[self._archive.within(summary.start, summary.end)] for summary in summaries}
        return sorted(summaries, key=lambda summary: -worth[summary].sum() / max(len(worth[summary]), 1))

    def _add(self, summary: Summary, label: str, tokens: float, for_corrections: float, ending: str = "") -> bool:
        text = self._shortened(" ".join(summary.text.split()), tokens - self._count(label + ending))
        if not text:
            return False
        selection, fixes = self._selection, self._corrections(summary)
        limit = selection.tokens + for_corrections
        if not all(selection.add(fix, limit) for fix in fixes):
            return False
        line = f"{label} {defuse(text + ending)}"
        # A correction that the selection does not hold is in the recent turns.
        self._taken.append((summary.start, line, list(filter(selection.holds, fixes))))
        self.tokens += self._count(line) + 1
        return True

    def _shortened(self, text: str, tokens: float) -> str:
        """The writer is asked to put what matters most first."""
        kept = 0
        for start, end in sentences(text):
            if (tokens := tokens - self._count(text[start:end])) < 0:
                break
            kept = end
        return text[:kept]

    def _corrections(self, summary: Summary) -> list[Span]:
        items, statements = self._archive.items, self._archive.statements
        spans = (Span(at, 0, len(transcript(items[at]))) for at in range(summary.start, summary.end))
        direct = {fix for span in spans for fix in statements.corrections_of(span, "")}
        # The range may only echo an old value, which the summary then states in its own way.
        source = "\n".join(item.text for item in items[summary.start : summary.end] if not item.from_tool)
        return sorted(direct.union(statements.corrections_of(Span(summary.start, 0, 0), f"{source}\n{summary.text}")))
