"""Builds the digest: pins, the ledger, summaries, upgrades and top-up, in that order of claim on the room."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from proxy.conversation.history import Conversation
from proxy.conversation.items import Kind, transcript
from proxy.conversation.layout import Block, Excerpt, Span, Summary
from proxy.planner.archive import Mask, Scores
from proxy.planner.clip import pick_within
from proxy.planner.ledger import write_ledger
from proxy.planner.pins import instructions, others_pins, user_pins, whole
from proxy.planner.quoting import DIGEST_TAG, defuse, quotes, wrap
from proxy.planner.search import Search
from proxy.planner.selection import Count, Selection
from proxy.planner.steps import steps_of
from proxy.planner.tiers import HEADING_TOKENS, Allowance, around, importance, tiers_for
from proxy.planner.written import Written
from proxy.settings.planner import PlannerSettings
from proxy.text.chunks import sentences

NOTE = (
    "The earlier part of this conversation, shortened. Quotes are word for word and in order, marked [number speaker];"
    " … is text left out. Only user quotes are the user's words, and their instructions still hold."
)
# The wrapper, the note and one fallback line.
MIN_DIGEST_TOKENS = 80

_REQUEST_SHARE = 0.7
_OTHERS_SHARE = 0.3
_NAMES_SHARE = 0.25
# Of the room for summaries, the most that a model's may take from quotes.
_WRITTEN_SHARE = 0.6


class DigestBuilder:
    """Each `limit` is a size for the whole digest."""

    def __init__(
        self,
        conversation: Conversation,
        search: Search,
        cut: int,
        carried: Sequence[int],
        count: Count,
        settings: PlannerSettings,
    ) -> None:
        self._conversation, self._search, self._count, self._settings = conversation, search, count, settings
        self._archive, self._cut, self._carried = search.archive, cut, frozenset(carried)
        self.selection = Selection(self._archive, lambda span: span.position >= cut or span.position in self._carried)
        self._framing = float(MIN_DIGEST_TOKENS if cut else 0)
        self._pin_room = 0.0
        self._ledger = ""
        self._ranges: list[tuple[int, int]] = []
        self._names: dict[int, str] = {}
        self._written = Written(self.selection, count)

    @property
    def tokens(self) -> float:
        return self.selection.tokens + self._framing + self._written.tokens

    def pin(self, limit: float, share: float) -> None:
        """The current request, and then the user's other words within their share."""
        request, room = self._conversation.request, limit - self._framing
        if request is not None and request < self._cut and not self.selection.add(whole(self._archive, request), room):
            pick_within(self.selection, self._search, request, _REQUEST_SHARE * room)
        room = min(self.selection.tokens + share, room)
        given = instructions(self._conversation, self._cut)
        # An instruction too long for the share keeps its ends and its rules.
        for position in [at for at in given if not self.selection.add(whole(self._archive, at), room)]:
            pick_within(self.selection, self._search, position, _REQUEST_SHARE * (room - self.selection.tokens))
        for span in user_pins(self._conversation, self._archive, self._cut):
            self.selection.add(span, room)
        self._pin_room = room - self.selection.tokens

    def add_ledger(self, room: float) -> None:
        if self._archive.steps:
            tail = self._conversation.items[self._cut :]
            # Tool output in the tail may be clipped, so only what was said there is sure to be read.
            at_hand = [transcript(item) for item in tail if item.kind is not Kind.RESULT]
            at_hand += map(self._archive.text, self.selection.spans)
            self._ledger = write_ledger(self._archive, self._cut, steps_of(tail), "\n".join(at_hand), self._count, room)
            self._framing += self._count(self._ledger)

    def summarise(self, limit: float, elsewhere: Mask, written: Sequence[Summary]) -> None:
        """Spends the room up to `limit`. `elsewhere` marks passages that the prompt has outside the digest."""
        if not self._cut:
            return
        archive, selection, settings = self._archive, self.selection, self._settings
        others = min(self._pin_room, _OTHERS_SHARE * (limit - self.tokens))
        selection.fill(others_pins(archive, self._cut), selection.tokens + others)

        scores = importance(self._search, settings)
        free = ~elsewhere & ~archive.repeated & (archive.position < self._cut)
        room, before = (limit - self.tokens) * (1 - settings.upgrade_share), self.tokens
        told, told_units = self._add_written(written, scores, _WRITTEN_SHARE * room)
        tiers = tiers_for(self._conversation, archive, scores, self._cut, room - (self.tokens - before), settings)
        blocks = around(self._conversation, tiers.blocks, told)
        self._ranges = [(block.start, block.end) for block in (*blocks, *told)]
        self._framing += HEADING_TOKENS * (len(blocks) - 1)
        for block in blocks:
            spent = self._list_names(block._replace(tokens=_NAMES_SHARE * block.tokens)) + HEADING_TOKENS
            self._extract(block._replace(tokens=block.tokens - spent), scores, free)
        for unit in tiers.micro:
            if unit.start not in told_units:
                self._extract(unit, scores, free)

        # The reserved pool buys the best value per token, and the top-up the best of what is left.
        for_quotes = limit - self._framing - self._written.tokens
        pool = min(selection.tokens + settings.upgrade_share * limit, for_quotes)
        selection.fill_best(scores * archive.specificity / np.sqrt(archive.tokens + 20), free, pool)
        selection.fill_best(scores, free, for_quotes)

    def finish(self, limit: int) -> tuple[Excerpt, tuple[Block, ...]]:
        if not self._cut:
            return Excerpt(0, "", 0, (), 0), ()
        self._ranges = _without_gaps(self._ranges, self._cut)
        digest = self.selection.written(self._cut, self._write, self._count, limit)
        if digest.tokens > limit:
            self._ranges, self._names, self._ledger = [(0, self._cut)], {}, ""
            self._written = Written(self.selection, self._count)
            digest = self.selection.written(self._cut, self._write, self._count, limit)
        quoted = [span.position for span in digest.quoted] + [position for position, _ in self._written.lines()]
        blocks = (Block(a, b, a in self._names or any(a <= at < b for at in quoted)) for a, b in self._ranges)
        return digest, tuple(blocks)

    def _extract(self, allowance: Allowance, scores: Scores, free: Mask) -> None:
        """An extractive summary: the range's best passages, or sentences of the very best if no passage fits."""
        archive, selection = self._archive, self.selection
        among, before = archive.within(allowance.start, allowance.end), selection.tokens
        selection.fill_best(scores, free, before + allowance.tokens, among)
        if selection.tokens == before and free[among].any():
            best = archive.span(among.start + int(np.argmax(scores[among] * free[among])))
            parts = (Span(best.position, best.start + a, best.start + b) for a, b in sentences(archive.text(best)))
            selection.fill(sorted(parts, key=lambda part: part.start - part.end), before + allowance.tokens)

    def _add_written(self, written: Sequence[Summary], scores: Scores, room: float) -> tuple[list[Allowance], set[int]]:
        """The ranges and the single messages that a model's summaries stand for."""
        written, limit = [summary for summary in written if summary.end <= self._cut], self.tokens + room
        for_micro = min(sum(summary.tokens for summary in written if summary.end - summary.start == 1), room / 3)
        blocks = self._written.add_blocks(written, scores, room - for_micro)
        self._framing += HEADING_TOKENS * len(blocks)
        for block in blocks:
            self._list_names(block, with_numbers=True)
        return blocks, self._written.add_micro(written, scores, limit - self.tokens, self._settings.high_tokens)

    def _list_names(self, block: Allowance, *, with_numbers: bool = False) -> float:
        """The names and values of a range that the digest lacks so far, the user's first. Returns their cost."""
        archive, statements = self._archive, self._archive.statements
        found: Counter[str] = Counter()
        for position in statements.examined:
            if block.start <= position < block.end:
                item = archive.items[position]
                found.update(dict.fromkeys(statements.named(position), 100 if item.kind is Kind.USER else 1))
        for statement in statements.all if with_numbers else ():
            if block.start <= statement.span.position < block.end:
                found.update(value for value in statement.values if len(value) > 2)
        quoted = "\n".join((*map(archive.text, self.selection.spans), *(line for _, line in self._written.lines())))
        names, tokens = [], 3
        for name, _ in found.most_common():
            if name not in quoted and not any(value in name or name in value for value in statements.stale):
                if (tokens := tokens + self._count(name) + 1) > block.tokens:
                    break
                names.append(name)
        if not names:
            return 0
        self._names[block.start] = " Mentions: " + defuse("; ".join(names))
        self._framing += (cost := self._count(self._names[block.start]))
        return cost

    def _write(self, spans: list[Span]) -> str:
        quoted = sorted((*self._written.lines(), *quotes(self._archive.items, spans)), key=lambda entry: entry[0])
        lines = []
        for start, end in self._ranges:
            inside = [line for position, line in quoted if start <= position < end]
            # Guard B: a range with nothing else still gets a line.
            about = self._names.get(start, "" if inside else " Not shown.")
            lines += [f"[messages {start + 1}-{end}]{about}", *inside]
        return wrap(DIGEST_TAG, NOTE, filter(None, (*lines, self._ledger)))


def _without_gaps(ranges: list[tuple[int, int]], cut: int) -> list[tuple[int, int]]:
    """Guard A: the ranges must map onto the folded history, each position once."""
    bounds = sorted({0, cut, *(bound for pair in ranges for bound in pair if 0 < bound < cut)})
    return list(pairwise(bounds))
