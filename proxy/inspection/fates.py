"""What a layout does with each message, and why."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from proxy.conversation.history import Conversation
from proxy.conversation.items import Item, transcript
from proxy.conversation.layout import Layout, Span
from proxy.planner.archive import Archive, Scores
from proxy.planner.pins import user_pins
from proxy.planner.query import query_of
from proxy.planner.quoting import merged
from proxy.planner.search import Search
from proxy.planner.tiers import importance
from proxy.settings.planner import PlannerSettings
from proxy.text.cues import Cue
from proxy.text.terms import term_ids

_CUES = {Cue.RULE: "a rule", Cue.CORRECTION: "a correction", Cue.DATE: "a date", Cue.CODE: "a code"}
_WORDS_SHOWN = 5


@dataclass(frozen=True)
class Fate:
    index: int  # in the request's list, from 0
    role: str
    tokens: int
    fate: str  # "kept", "clipped", "quoted", "recalled", "summarised" or "indexed"
    why: str
    score: float | None = None  # of a folded message's best passage
    quotes: tuple[str, ...] = ()  # what the model reads of a message that is not sent whole


class Fates:
    def __init__(self, conversation: Conversation, layout: Layout, settings: PlannerSettings) -> None:
        self._conversation, self._fold, self._settings = conversation, layout.fold, settings
        self._recalled = _by_position(span for insert in layout.inserts for span in insert.quoted)
        self._quoted = _by_position(span for excerpt in layout.excerpts() for span in excerpt.quoted)

    def all(self) -> list[Fate]:
        conversation = self._conversation
        system = [
            _fate(i, conversation.sent[i], "kept", "system messages are never folded") for i in conversation.system
        ]
        return sorted([*system, *map(self._of, range(len(conversation)))], key=lambda fate: fate.index)

    def _of(self, position: int) -> Fate:
        conversation, fold = self._conversation, self._fold
        index, item = conversation.sources[position], conversation.items[position]
        quotes = tuple(transcript(item)[span.start : span.end].strip() for span in self._quoted.get(position, ()))
        if fold and any(clip.position == position for clip in fold.clips):
            return _fate(index, item, "clipped", "too big to send whole, so its best passages are sent", None, quotes)
        if not fold or position >= fold.cut or position in fold.carried:
            return _fate(index, item, "kept", self._why_kept(position))
        score = round(float(self._scores[self._search.archive.within(position, position + 1)].max(initial=0)), 2)
        if position in self._recalled:
            return _fate(index, item, "recalled", self._why_recalled(position), score, quotes)
        if quotes:
            return _fate(index, item, "quoted", self._why_quoted(position), score, quotes)
        if next(block.summarised for block in fold.blocks if position < block.end):
            return _fate(index, item, "summarised", "the quotes and names of its block stand for it", score)
        return _fate(index, item, "indexed", "no room for a summary; a later question can still recall it", score)

    def _why_kept(self, position: int) -> str:
        if not self._fold:
            return "nothing is folded"
        if position < self._fold.cut:
            return "it cannot be folded"
        if position == self._conversation.request:
            return "the current request"
        return "the open step" if position in self._conversation.unit_at(self._conversation.newest) else "recent"

    def _why_recalled(self, position: int) -> str:
        search = self._search
        held = {term for span in self._recalled[position] for term in term_ids(search.archive.text(span))}
        words = re.findall(r"\w+", search.query.text.lower())
        weights = {
            word: sum(search.weights.get(term, 0) for term in held.intersection(term_ids(word))) for word in words
        }
        if shared := sorted((word for word in weights if weights[word]), key=lambda word: -weights[word]):
            return f"has the search words {', '.join(shared[:_WORDS_SHOWN])}"
        return "near a passage that has the search words"

    def _why_quoted(self, position: int) -> str:
        if position == self._conversation.request:
            return "the current request"
        cues = self._cues.get(position, Cue(0))
        if found := " and ".join(name for cue, name in _CUES.items() if cue in cues):
            return f"{found} from the {self._conversation.items[position].kind.value}"
        return "the user's opening or instructions" if position in self._pinned else "among the best scores"

    @cached_property
    def _search(self) -> Search:
        assert self._fold
        archive = Archive(self._conversation.items[: self._fold.searched], self._settings.passage_tokens)
        return Search(archive, query_of(self._conversation))

    @cached_property
    def _scores(self) -> Scores:
        return importance(self._search, self._settings)

    @cached_property
    def _pinned(self) -> set[int]:
        assert self._fold
        return {span.position for span in user_pins(self._conversation, self._search.archive, self._fold.cut)}

    @cached_property
    def _cues(self) -> dict[int, Cue]:
        """Of the sentences that are quoted. Only a user gives rules."""
        cues: dict[int, Cue] = defaultdict(lambda: Cue(0))
        for said in self._search.archive.statements.all:
            span = said.span
            if any(quote.start < span.end and span.start < quote.end for quote in self._quoted.get(span.position, ())):
                cues[span.position] |= said.cues if said.by_user else said.cues & ~Cue.RULE
        return cues


def _fate(
    index: int, item: Item, fate: str, why: str, score: float | None = None, quotes: tuple[str, ...] = ()
) -> Fate:
    return Fate(index, item.kind.value, item.tokens, fate, why, score, quotes)


def _by_position(spans: Iterable[Span]) -> dict[int, list[Span]]:
    grouped: dict[int, list[Span]] = defaultdict(list)
    for span in merged(spans):
        grouped[span.position].append(span)
    return grouped
