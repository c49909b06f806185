"""The start of a history, cut into passages and indexed for search."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxy.conversation.items import Item, Kind, per_item, transcript
from proxy.conversation.layout import Span
from proxy.planner.headings import Headings
from proxy.planner.statements import Statements
from proxy.planner.steps import Step, steps_of
from proxy.text.chunks import passages
from proxy.text.terms import packed_term_ids

Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]


_K1, _B = 1.2, 0.6


class Chunked(NamedTuple):
    ends: bytes  # uint32 arrays: they join much faster than lists do
    term_counts: bytes
    terms: bytes
    tokens_per_char: float


@per_item
def chunked(item: Item, passage_tokens: int) -> Chunked:
    text = transcript(item)
    rate = max(item.transcript_tokens, 1) / max(len(text), 1)
    spans = passages(text, int(passage_tokens / rate))
    terms = [packed_term_ids(text[start:end]) for start, end in spans]
    ends, counts = array("I", [end for _, end in spans]), array("I", [len(found) // 4 for found in terms])
    return Chunked(ends.tobytes(), counts.tobytes(), b"".join(terms), rate)


def passage_texts(item: Item, passage_tokens: int) -> list[str]:
    text = transcript(item)
    return [text[start:end] for start, end in pairwise((0, *array("I", chunked(item, passage_tokens).ends)))]


def _joined(parts: Iterable[bytes]) -> Indexes:
    return np.frombuffer(b"".join(parts), np.uint32).astype(np.intp)


def scaled(scores: Scores) -> Scores:
    """From 0 to 1."""
    return scores / (scores.max(initial=0) or 1)


class Archive:
    """Passages are numbered in order. Arrays named in the singular hold one value for each."""

    def __init__(self, items: Sequence[Item], passage_tokens: int) -> None:
        self.items, self._passage_tokens = items, passage_tokens
        self._memo: dict[object, Any] = {}
        chunks = [chunked(item, passage_tokens) for item in items]
        counts = np.array([len(chunk.ends) // 4 for chunk in chunks], np.intp)
        self.rates = [chunk.tokens_per_char for chunk in chunks]
        self.firsts = np.concatenate(([0], np.cumsum(counts)))
        self.position = np.repeat(np.arange(len(items)), counts)
        self.end = _joined(chunk.ends for chunk in chunks)
        self.start = np.roll(self.end, 1)
        self.start[self.firsts[:-1][counts > 0]] = 0
        self.tokens = (self.end - self.start) * np.array(self.rates)[self.position]
        self.by_user = np.array([item.kind is Kind.USER and not item.generated for item in items], bool)[self.position]
        self.by_tool = np.array([item.from_tool for item in items], bool)[self.position]

        lengths = _joined(chunk.term_counts for chunk in chunks)
        pairs = _joined(chunk.terms for chunk in chunks).astype(np.uint64) << np.uint64(32)
        pairs |= np.repeat(np.arange(len(self), dtype=np.uint64), lengths)
        pairs, frequency = np.unique(pairs, return_counts=True)
        self._terms = (pairs >> np.uint64(32)).astype(np.uint32)
        self._holders = pairs.astype(np.uint32).astype(np.intp)
        relative = lengths / max(lengths.sum() / max(len(self), 1), 1)
        self._strengths = frequency * (_K1 + 1) / (frequency + _K1 * (1 - _B + _B * relative[self._holders]))

    def __len__(self) -> int:
        return len(self.position)

    def span(self, passage: int) -> Span:
        return Span(int(self.position[passage]), int(self.start[passage]), int(self.end[passage]))

    def text(self, span: Span) -> str:
        return transcript(self.items[span.position])[span.start : span.end]

    def texts(self) -> list[str]:
        return [text for item in self.items for text in passage_texts(item, self._passage_tokens)]

    def remembered[Value](self, work: Callable[[Archive], Value]) -> Value:
        """Keeps a result for the later turns that search this archive."""
        if work not in self._memo:
            self._memo[work] = work(self)
        value: Value = self._memo[work]
        return value

    def within(self, start: int, end: int) -> slice:
        """The passages of a range of positions."""
        return slice(int(self.firsts[start]), int(self.firsts[end]))

    def postings(self, terms: Sequence[int]) -> list[tuple[Indexes, Scores]]:
        """For each term, the passages that hold it and BM25's term-frequency factor in each."""
        wanted = np.array(terms, np.uint32)
        lows, highs = (self._terms.searchsorted(wanted, side).tolist() for side in ("left", "right"))
        return [(self._holders[low:high], self._strengths[low:high]) for low, high in zip(lows, highs, strict=True)]

    def rarity(self, holders: int | Indexes) -> Scores:
        """BM25's inverse document frequency, for a term that so many passages hold."""
        return np.asarray(np.log1p((len(self) - holders + 0.5) / (holders + 0.5)))

    def first_uses(self) -> Indexes:
        """For each passage, how many terms occur there for the first time."""
        return np.bincount(self._holders[np.diff(self._terms, prepend=-1) != 0], minlength=len(self))

    def covered(self, spans: Iterable[Span]) -> Mask:
        """The passages that lie wholly within one of the spans."""
        table = np.array([span for span in spans if span.position < len(self.items)], np.intp).reshape(-1, 3)
        offsets = table[:, 0] << 32
        marks = np.zeros(len(self) + 1, np.intp)
        firsts = self._ordered[0].searchsorted(offsets + table[:, 1])
        lasts = np.maximum(self._ordered[1].searchsorted(offsets + table[:, 2], "right"), firsts)
        np.add.at(marks, firsts, 1)
        np.add.at(marks, lasts, -1)
        return np.cumsum(marks[:-1]) > 0

    @cached_property
    def _ordered(self) -> tuple[Indexes, Indexes]:
        return (self.position << 32) + self.start, (self.position << 32) + self.end

    @cached_property
    def specificity(self) -> Scores:
        """From 0 to 1: a passage's rank by how much it says that the rest of the history does not."""
        _, holders = np.unique(self._terms, return_counts=True)
        rarities = np.bincount(self._holders, np.repeat(self.rarity(holders), holders), len(self))
        density = rarities / (self.tokens + 15)
        return np.asarray(np.sort(density).searchsorted(density) / max(len(self) - 1, 1))

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.items)

    @cached_property
    def statements(self) -> Statements:
        return Statements(self.items, self.headings.stamp_ends)

    @cached_property
    def headings(self) -> Headings:
        return Headings(self.items)

    @cached_property
    def repeated(self) -> Mask:
        """Tool output that comes again later, or that a later read of the same file has superseded.

        A bare call that only reads counts too: the ledger has it.
        """
        repeated = np.zeros(len(self), bool)
        seen: set[int] = set()
        for passage in np.flatnonzero(self.by_tool)[::-1].tolist():
            content = hash(self.text(self.span(passage)))
            repeated[passage] = content in seen
            seen.add(content)
        reads: set[str] = set()
        for step in reversed(self.steps):
            if step.reads and not step.changes and not step.failed:
                if step.call.text in reads:
                    repeated[self.within(step.result, step.result + 1)] = True
                reads.add(step.call.text)
                if transcript(self.items[step.position]) == step.call.text:
                    repeated[self.within(step.position, step.position + 1)] = True
        return repeated
