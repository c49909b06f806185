"""Shortens a single message or tool result that is too big, at its own boundaries."""

from collections.abc import Iterator

import numpy as np

from proxy.conversation.items import Kind
from proxy.conversation.layout import Excerpt, Span
from proxy.planner.search import Search
from proxy.planner.selection import Count, Selection
from proxy.planner.steps import trouble
from proxy.text.cues import Cue

MIN_CLIP_TOKENS = 48

# Cumulative shares of the room: the two ends, what stands out, and what the question is about.
_ENDS_SHARE, _MARKED_SHARE, _RELEVANT_SHARE = 0.2, 0.5, 0.85
_GAP_TOKENS = 11


def pick_within(selection: Selection, search: Search, position: int, room: float) -> None:
    """Adds the parts of one item that matter most, for at most `room` more tokens."""
    archive, spent = search.archive, selection.tokens
    item, among = archive.items[position], archive.within(position, position + 1)
    own = [span for span in map(archive.span, range(among.start, among.stop)) if span.start < len(item.text)]
    if not own:
        return
    # Even where no whole passage fits, the very start and end do.
    edge = max(int(0.3 * room / archive.rates[position]), 1)
    last, first = own[-1], own[0]
    selection.add(last._replace(start=max(last.start, last.end - edge)), spent + room)
    selection.add(first._replace(end=min(first.end, edge)), spent + room)
    from_the_ends = [span for pair in zip(reversed(own), own, strict=True) for span in pair]
    selection.fill(from_the_ends, spent + _ENDS_SHARE * room)
    selection.fill(_standing_out(search, position), spent + _MARKED_SHARE * room)
    scores = search.relevance + 0.2 * archive.specificity
    selection.fill_best(scores, search.relevance > 0, spent + _RELEVANT_SHARE * room, among)
    selection.fill(from_the_ends, spent + room)


def _standing_out(search: Search, position: int) -> Iterator[Span]:
    """A user's rules and values, or a tool's errors: each kind of error once, then with the lines around it."""
    archive = search.archive
    item = archive.items[position]
    if item.kind is not Kind.RESULT:
        said = [s for s in archive.statements.all if s.span.position == position and s.cues & ~Cue.NUMBER]
        yield from (s.span for s in sorted(said, key=lambda s: (Cue.RULE not in s.cues, Cue.CODE not in s.cues)))
        return
    kinds: dict[str, Span] = {}
    for start, end in trouble(item):
        kinds.setdefault("".join(filter(str.isalpha, item.text[start:end][:300])), Span(position, start, end))
    yield from kinds.values()
    among = archive.within(position, position + 1)
    around = np.searchsorted(archive.end[among], [span.start for span in kinds.values()], "right") + among.start
    yield from map(archive.span, around.tolist())


def clip(search: Search, position: int, count: Count, room: int) -> Excerpt:
    text = search.archive.items[position].text
    selection = Selection(search.archive, lambda span: span.position != position, _GAP_TOKENS)
    pick_within(selection, search, position, room)

    def write(spans: list[Span]) -> str:
        pieces, at = [], 0
        for _, start, end in (*spans, Span(position, len(text), len(text))):
            if at < start:
                gap = text[at:start]
                pieces.append(gap if len(gap) < 9 else _gap_mark(gap))
            pieces.append(text[start:end])
            at = end
        return "".join(pieces)

    return selection.written(position, write, count, room)


def _gap_mark(gap: str) -> str:
    lines = gap.strip().count("\n") + 1
    return f"\n[… {lines} lines left out …]\n" if lines > 1 else f"\n[… {len(gap)} characters left out …]\n"
