"""Which ranges to have summarised next. Each begins where a paid one ends, so no later fold moves them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from proxy.conversation.history import Conversation, is_typed
from proxy.conversation.items import Kind
from proxy.conversation.layout import Summary
from proxy.planner.archive import Archive
from proxy.planner.query import query_of
from proxy.planner.search import Search
from proxy.planner.tiers import Allowance, importance, tiers_for
from proxy.settings.planner import PlannerSettings
from proxy.summaries.source import size_of

# A fold takes about half of the budget away, and can use only the ranges that lie wholly within that.
_BUDGET_SHARE = 0.45
# About so much of a budget goes to a model's summaries. More of them could not be shown, so they are not bought.
_SHOWN_SHARE = 0.1
# The instructions, and the difference between two tokenizers.
_PROMPT_TOKENS, _SAFETY = 200, 0.8
_SHRINK, _MICRO_SHRINK = 12, 3
_LEAST_SUMMARY, _LEAST_SOURCE = 60, 150
_MICRO_BATCH = 6


@dataclass(frozen=True)
class Sizes:
    """In tokens."""

    budget: int
    raw: int  # of history in one range
    source: int  # that the writer is shown in one call
    summary: int

    @classmethod
    def of(cls, budget: int, window: int, settings: PlannerSettings) -> Sizes:
        raw = max(min(settings.block_raw_tokens, int(_BUDGET_SHARE * budget)), 2 * _LEAST_SOURCE)
        summary = min(max(min(raw, window) // _SHRINK, _LEAST_SUMMARY), settings.block_tokens)
        return cls(budget, raw, min(raw, int(_SAFETY * window) - _PROMPT_TOKENS - reply_limit(summary)), summary)

    @property
    def is_workable(self) -> bool:
        return self.source >= _LEAST_SOURCE and _SHOWN_SHARE * self.budget >= _LEAST_SUMMARY


def reply_limit(tokens: float) -> int:
    """Models overshoot, and an answer that is cut off is lost. A long one is only shortened."""
    return int(2 * tokens) + 60


def next_blocks(
    conversation: Conversation, paid: Sequence[Summary], sizes: Sizes, settings: PlannerSettings
) -> tuple[list[Allowance], int]:
    """The whole ranges that lack a summary, oldest first, and the tokens still to come before there is another."""
    # The last exchange may yet be regenerated or edited.
    end = conversation.unit_at(max(conversation.unit_at(conversation.newest).start - 1, 0)).start
    blocks = [(block.start, block.end) for block in paid if block.end - block.start > 1]
    shown = max(int(_SHOWN_SHARE * sizes.budget / sizes.summary), settings.max_blocks)
    wanted, open_from = [], 0
    for (_, start), (stop, _) in pairwise([(0, 0), *blocks, (len(conversation), 0)]):
        bounds = [start, *_bounds(conversation, start, min(stop, end), sizes)]
        if stop < len(conversation) and conversation.tokens(bounds[-1], stop) > sizes.source / 2:
            bounds.append(stop)
        wanted += [(a, b) for a, b in pairwise(bounds) if b - a > 1]
        open_from = bounds[-1]
    recent = set(sorted(wanted + blocks)[-shown:])
    due = [_allowance(conversation, a, b, sizes) for a, b in wanted if (a, b) in recent]
    return [block for block in due if block.tokens], max(
        sizes.source - conversation.tokens(open_from), sizes.source // 8
    )


def next_micro(
    conversation: Conversation, paid: Sequence[Summary], sizes: Sizes, settings: PlannerSettings
) -> list[Allowance]:
    """One batch of the long messages that a fold would now rank highest."""
    cut = max((summary.end for summary in paid), default=0)
    done = {summary.start for summary in paid if summary.end - summary.start == 1}
    least = _MICRO_SHRINK * settings.middle_tokens
    long = {at for at in range(cut) if at not in done and _is_long_speech(conversation, at, least)}
    if not long:
        return []
    archive = Archive(conversation.items[:cut], settings.passage_tokens)
    scores = importance(Search(archive, query_of(conversation)), settings)
    batch, room = [], sizes.source / 2
    for unit in tiers_for(conversation, archive, scores, cut, 2 * _SHOWN_SHARE * sizes.budget, settings).micro:
        size = conversation.items[unit.start].text_tokens
        if unit.start in long and _MICRO_SHRINK * unit.tokens <= size <= room - reply_limit(unit.tokens):
            batch.append(unit)
            room -= size + reply_limit(unit.tokens)
    return sorted(batch[:_MICRO_BATCH])


def _is_long_speech(conversation: Conversation, position: int, least: int) -> bool:
    item = conversation.items[position]
    is_speech = is_typed(item) or (item.kind is Kind.MODEL and not item.calls)
    return item.text_tokens >= least and is_speech and len(conversation.unit_at(position)) == 1


def _bounds(conversation: Conversation, start: int, stop: int, sizes: Sizes) -> Iterator[int]:
    """A range is full when one more unit would not fit. It ends before the user's last turn, if that is near."""
    items, starts = conversation.items, conversation.unit_starts
    units = starts[bisect_left(starts, start) : bisect_right(starts, stop)]
    source, turn, since_turn = 0, start, 0
    for at, after in pairwise(units):
        size = sum(map(size_of, items[at:after]))
        if is_typed(items[at]):
            turn, since_turn = at, 0
        if at - start > 1 and (source + size > sizes.source or conversation.tokens(start, after) > sizes.raw):
            is_near = turn - start > 1 and conversation.tokens(turn, at) < conversation.tokens(start, at) / 3
            start, source = (turn, since_turn) if is_near else (at, 0)
            yield start
        source, since_turn = source + size, since_turn + size


def _allowance(conversation: Conversation, start: int, end: int, sizes: Sizes) -> Allowance:
    """Nothing for a range in which too little was said."""
    source = sum(map(size_of, conversation.items[start:end]))
    return Allowance(start, end, min(sizes.summary, max(source // 6, _LEAST_SUMMARY)) * (source >= _LEAST_SOURCE))
