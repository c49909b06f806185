"""One request as the planner sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from proxy.conversation.history import Conversation
from proxy.conversation.layout import Excerpt, Span, Summary
from proxy.planner.archive import Archive, Mask
from proxy.planner.budget import Budget
from proxy.planner.meaning import Models
from proxy.planner.query import Query, query_of
from proxy.planner.quoting import merged
from proxy.planner.recall import Recall, write_insert
from proxy.planner.search import Search
from proxy.planner.selection import Count, Selection
from proxy.settings.planner import PlannerSettings

_PACE_ITEMS, _EXCHANGES_AHEAD, _LEAST_INSERT_SHARE = 12, 16, 0.1


@dataclass
class Turn:
    conversation: Conversation
    budget: Budget
    settings: PlannerSettings
    count: Count
    archive_of: Callable[[int], Archive]  # of so many first positions; the caller may keep them between turns
    strips_thinking: bool = False
    summaries: Callable[[], Sequence[Summary]] = tuple  # asked for only when a fold is made
    models: Models | None = None
    has_recalled: bool = False  # the last prompt had an insert
    _searches: dict[int, Search] = field(default_factory=dict)

    @cached_property
    def query(self) -> Query:
        return query_of(self.conversation)

    def search(self, extent: int) -> Search:
        if extent not in self._searches:
            self._searches[extent] = Search(self.archive_of(extent), self.query)
        return self._searches[extent]


@dataclass(frozen=True)
class Prompt:
    """What the model will read of the history, apart from this turn's insert."""

    cut: int
    carried: tuple[int, ...]
    clipped: frozenset[int]
    quoted: tuple[Span, ...] = ()

    def is_whole(self, position: int) -> bool:
        return (position >= self.cut and position not in self.clipped) or position in self.carried

    def present(self, archive: Archive) -> Mask:
        whole = (archive.position >= self.cut) & ~np.isin(archive.position, list(self.clipped))
        present: Mask = whole | np.isin(archive.position, self.carried) | archive.covered(merged(self.quoted))
        return present


def recall_for(turn: Turn, extent: int, cut: int) -> Recall:
    conversation = turn.conversation
    unit = conversation.unit_at(conversation.newest)
    recent, newest = conversation.items[cut : unit.start], conversation.items[unit.start : unit.stop]
    return Recall(turn.search(extent), recent, newest, turn.models, turn.settings, _most_recalled(turn))


def _most_recalled(turn: Turn) -> float:
    """Where turns are long beside the budget, inserts that kept filling it would bring a fold on every turn."""
    conversation, limit = turn.conversation, turn.budget.limit
    if not turn.has_recalled:
        return limit
    sizes = [item.tokens for item in conversation.items[-_PACE_ITEMS - 1 : -1]]
    exchange = sum(sorted(sizes)[:-1]) / max(len(sizes) / 2 - 0.5, 1)  # one pasted text sets no pace
    return max(limit - _EXCHANGES_AHEAD * exchange, _LEAST_INSERT_SHARE * limit)


def insert_for(turn: Turn, recall: Recall, prompt: Prompt, room: int) -> Excerpt | None:
    """A correction comes with its value even where the prompt quotes it elsewhere, so that the two read in order."""
    position = turn.conversation.newest
    if not turn.conversation.items[position].editable or position < prompt.cut:
        return None
    selection = Selection(recall.archive, lambda span: prompt.is_whole(span.position))
    recall.choose(selection, prompt.present(recall.archive), room)
    return write_insert(selection, position, turn.count, room)
