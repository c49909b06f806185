"""Sentences that give a rule, a value or a correction, and which of them correct which."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from proxy.conversation.history import is_typed
from proxy.conversation.items import Item, Kind, per_item
from proxy.conversation.layout import Span
from proxy.text.cues import Cue, Reading, read
from proxy.text.terms import term_ids

FIGURES = Cue.DATE | Cue.CODE | Cue.NUMBER
# Of the assistant's text only so much is read, short messages with figures first: long ones rarely hold a lone fact.
_OTHERS_CHARS = 20_000
_DIGIT = re.compile(r"\d")
_WITHOUT_FIGURES = 3
_MAX_CORRECTIONS = 200
_MAX_CANDIDATES = 50


class Statement(NamedTuple):
    span: Span
    cues: Cue
    values: tuple[str, ...]
    topic: frozenset[int]  # its search terms, less those of its values
    by_user: bool


class Correction(NamedTuple):
    span: Span
    of: Span
    stale: tuple[str, ...]


@per_item
def _reading(item: Item, after: int) -> Reading:
    return read(item.text[after:])


@per_item
def _stamp_values(item: Item, end: int) -> list[str]:
    return read(item.text[:end]).values if end else []


@per_item
def _marked(item: Item, after: int) -> list[tuple[int, int, Cue, tuple[str, ...], frozenset[int]]]:
    text = item.text[after:]
    return [
        (after + a, after + b, cues, found, frozenset(term_ids(text[a:b])).difference(term_ids(" ".join(found))))
        for a, b, cues, found in _reading(item, after).marked
    ]


class Statements:
    """Tool output is never read here, so it cannot become a rule."""

    def __init__(self, items: Sequence[Item], stamp_ends: dict[int, int]) -> None:
        self._items, self._stamp_ends = items, stamp_ends
        self.examined = sorted([*(at for at, item in enumerate(items) if is_typed(item)), *_short_answers(items)])
        self.all = [
            Statement(Span(at, start, end), cues, found, topic, items[at].kind is Kind.USER)
            for at in self.examined
            for start, end, cues, found, topic in _marked(items[at], stamp_ends.get(at, 0))
        ]
        corrections = [*self._restated(), *self._corrected()]
        corrections.sort()
        by_position: dict[int, list[Correction]] = defaultdict(list)
        self.stale: dict[str, Span] = {}
        for correction in corrections:
            by_position[correction.of.position].append(correction)
        # As arrays, since each row of a pasted table may seem to correct another.
        self._fixes = {
            at: ([c.span for c in group], np.array([c.of[1:] for c in group]).T) for at, group in by_position.items()
        }
        for correction in corrections[-_MAX_CORRECTIONS:]:
            self.stale |= dict.fromkeys(correction.stale, correction.span)

    def named(self, position: int) -> list[str]:
        """A message's dates, codes and names, with those of its time stamp."""
        item, after = self._items[position], self._stamp_ends.get(position, 0)
        return [*dict.fromkeys([*_stamp_values(item, after), *_reading(item, after).values])]

    def corrections_of(self, span: Span, text: str) -> list[Span]:
        """What must come with this text. An echo of an old value, by anyone, needs the correction too."""
        direct = []
        if span.position in self._fixes:
            fixes, (starts, ends) = self._fixes[span.position]
            direct = [fixes[index] for index in np.flatnonzero((starts < span.end) & (span.start < ends)).tolist()]
        return direct + [fix for value, fix in self.stale.items() if value in text and fix > span]

    def _restated(self) -> Iterator[Correction]:
        """The user's same words with another value."""
        latest: dict[frozenset[int], Statement] = {}
        for statement in reversed(self.all):
            if statement.by_user and statement.values and statement.topic:
                last = latest.setdefault(statement.topic, statement)
                if last.values != statement.values:
                    yield _correction(last, statement.span, statement.values)

    def _corrected(self) -> Iterator[Correction]:
        holders: dict[int | str, list[Statement]] = defaultdict(list)
        last_of_kind: dict[Cue, Statement] = {}
        for statement in self.all:
            keys: list[int | str] = [*statement.topic, *statement.values]
            kinds = [kind for kind in (Cue.DATE, Cue.CODE, Cue.NUMBER) if kind in statement.cues]
            if Cue.CORRECTION in statement.cues:
                targets = _closest(statement, [other for key in keys for other in holders[key][-_MAX_CANDIDATES:]])
                targets = targets or [last_of_kind[kind] for kind in kinds if kind in last_of_kind]
                yield from (_correction(statement, target.span, target.values) for target in targets)
                if statement.by_user and not targets:
                    yield from self._of_previous_message(statement)
            for key in keys:
                holders[key].append(statement)
            if statement.by_user:
                last_of_kind |= dict.fromkeys(kinds, statement)

    def _of_previous_message(self, fix: Statement) -> Iterator[Correction]:
        """With no figure to go by, as in "Actually, her name is Ana", it is about what was just said."""
        for at in range(max(fix.span.position - 2, 0), fix.span.position):
            yield _correction(fix, Span(at, 0, len(self._items[at].text)), ())


def _correction(fix: Statement, of: Span, old_values: tuple[str, ...]) -> Correction:
    # A figure of one or two characters would be found in any text.
    return Correction(fix.span, of, tuple(value for value in old_values if len(value) > 2))


def _closest(fix: Statement, candidates: list[Statement]) -> list[Statement]:
    """The earlier statements that share most words with a correction, where the two can be about one thing."""
    shared: dict[Statement, int] = defaultdict(int)
    for other in candidates:
        if other.cues & fix.cues & FIGURES or (not fix.cues & FIGURES and fix.by_user):
            shared[other] += 1
    needed = max(max(shared.values(), default=0), 1 if fix.cues & FIGURES else 2)
    closest = sorted((other for other, count in shared.items() if count >= needed), key=lambda other: other.span)
    return closest[-3:]


def _short_answers(items: Sequence[Item]) -> Iterator[int]:
    room = _OTHERS_CHARS
    answers = (at for at, item in enumerate(items) if item.kind is Kind.MODEL and not item.hosted)
    for _, size, back in sorted((*_priority(items[at]), -at) for at in answers):
        if (room := room - size) < 0:
            return
        yield -back


@per_item
def _priority(item: Item) -> tuple[int, int]:
    size = len(item.text)
    return size if _DIGIT.search(item.text, 0, _OTHERS_CHARS) else _WITHOUT_FIGURES * (size + 100), size
