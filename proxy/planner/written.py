"""Fits model-written summaries into a digest. One of a single position is a micro summary, and any other a block's."""

from collections.abc import Sequence
from dataclasses import replace

from proxy.conversation.items import transcript
from proxy.conversation.layout import Span, Summary
from proxy.planner.archive import Scores
from proxy.planner.quoting import defuse
from proxy.planner.selection import Count, Selection
from proxy.planner.statements import named
from proxy.planner.tiers import Allowance
from proxy.text.chunks import sentences

BLOCK_LABEL = "Summary (a model's, not quotes):"
# A block summary is shortened no further than this. Those of less important ranges are left out instead.
_LEAST_TOKENS = 80
_MICRO_NAMES = 4


class Written:
    """A summary may reword a value, so it comes only with the corrections of everything in its range."""

    def __init__(self, selection: Selection, count: Count) -> None:
        self._selection, self._archive, self._count = selection, selection.archive, count
        self._taken: list[tuple[Summary, list[Span]]] = []
        self.blocks: list[Summary] = []
        self.tokens = 0

    def add_blocks(self, written: Sequence[Summary], scores: Scores, room: float, heading: int, names: float) -> None:
        """Shortens them alike until they fit, with a heading each and a share for their names."""
        blocks = [summary for summary in written if summary.end - summary.start > 1]
        worth = {s: scores[self._archive.within(s.start, s.end)] for s in blocks}
        blocks.sort(key=lambda summary: -worth[summary].sum() / max(len(worth[summary]), 1))
        for index, summary in enumerate(blocks):
            sharing = max(min(len(blocks) - index, room // (_LEAST_TOKENS + heading)), 1)
            before, allowance = self._selection.tokens, (room / sharing - heading) / (1 + names)
            if taken := self._add(summary, BLOCK_LABEL, allowance, room / sharing):
                self.blocks.append(taken)
                room -= taken.tokens * (1 + names) + heading + self._selection.tokens - before

    def add_micro(self, written: Sequence[Summary], unit: Allowance) -> bool:
        summary = next((s for s in written if s.start == unit.start and s.end == unit.end == s.start + 1), None)
        if not summary:
            return False
        item, stale = self._archive.items[unit.start], self._archive.statements.stale
        names = [name for name in named(item) if name not in summary.text and name not in stale][:_MICRO_NAMES]
        text = f"{summary.text} Mentions: {'; '.join(names)}" if names else summary.text
        label = f"Summary of {unit.start + 1} ({item.kind.value}):"
        return bool(self._add(replace(summary, text=text), label, unit.tokens + self._count(label), unit.tokens))

    def lines(self) -> list[tuple[int, str]]:
        """With their positions. A digest that came out too long may have given a correction back."""
        holds = self._selection.holds
        return [(summary.start, summary.text) for summary, fixes in self._taken if all(map(holds, fixes))]

    def _add(self, summary: Summary, label: str, allowance: float, for_corrections: float) -> Summary | None:
        text = self._shortened(" ".join(summary.text.split()), allowance - self._count(label))
        if not text:
            return None
        fixes, limit = self._corrections(summary), self._selection.tokens + for_corrections
        if not all(self._selection.add(fix, limit) for fix in fixes):
            return None
        line = f"{label} {defuse(text)}"
        taken = replace(summary, text=line, tokens=self._count(line) + 1)
        self._taken.append((taken, list(filter(self._selection.holds, fixes))))  # the others are in the recent turns
        self.tokens += taken.tokens
        return taken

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
