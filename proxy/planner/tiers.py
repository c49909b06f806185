"""Scores the folded units, and shares the room for summaries between micro summaries and blocks."""

import math
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from proxy.conversation.history import Conversation
from proxy.planner.archive import Archive, Scores
from proxy.planner.search import Search
from proxy.settings.planner import PlannerSettings

HEADING_TOKENS = 10
# A micro summary scaled below this says nothing, so its unit is left to its block.
_MIN_MICRO_TOKENS = 40


class Allowance(NamedTuple):
    start: int
    end: int
    tokens: float


class Tiers(NamedTuple):
    micro: list[Allowance]
    blocks: list[Allowance]


def importance(search: Search, settings: PlannerSettings) -> Scores:
    """From 0 to 1 for each passage. Tool output starts lowest, so it folds before anything a person wrote."""
    archive = search.archive
    recency = (np.cumsum(archive.tokens) / (archive.tokens.sum() or 1)) ** 2
    role = np.where(archive.by_user, 1.0, np.where(archive.by_tool, 0.0, 0.5))
    parts = (
        (settings.relevance_weight, search.relevance),
        (settings.recency_weight, recency),
        (settings.role_weight, role),
        (settings.specificity_weight, archive.specificity),
    )
    score = np.average([values for _, values in parts], axis=0, weights=[weight for weight, _ in parts])
    return np.asarray(score * np.where(archive.by_tool, 0.5, 1.0) * ~archive.repeated)


def tiers_for(
    conversation: Conversation, archive: Archive, scores: Scores, cut: int, room: float, settings: PlannerSettings
) -> Tiers:
    starts = conversation.unit_starts[: bisect_left(conversation.unit_starts, cut)]
    ends = [*starts[1:], cut]
    unit_scores = np.zeros(len(starts))
    folded = archive.within(0, cut)
    np.maximum.at(unit_scores, np.searchsorted(starts, archive.position[folded], "right") - 1, scores[folded])

    count = min(math.ceil(conversation.tokens(0, cut) / settings.block_raw_tokens), settings.max_blocks, len(starts))
    micro, wanted = [], float(count * settings.block_tokens)
    for unit in np.argsort(-unit_scores, kind="stable").tolist():
        tokens = settings.high_tokens if unit_scores[unit] >= settings.high_score else settings.middle_tokens
        tokens = min(tokens, conversation.tokens(starts[unit], ends[unit]))
        too_thin = room / (wanted + tokens) * settings.middle_tokens < min(_MIN_MICRO_TOKENS, settings.middle_tokens)
        if unit_scores[unit] < settings.middle_score or too_thin:
            break
        micro.append(Allowance(starts[unit], ends[unit], tokens))
        wanted += tokens

    scale = min(max(room, 0) / wanted, 1)
    for_blocks = count * settings.block_tokens * scale
    count = min(count, max(int(for_blocks // settings.block_floor), 1))
    bounds = [0, *_boundaries(conversation, archive, starts, unit_scores, count), cut]
    return Tiers(
        [allowance._replace(tokens=allowance.tokens * scale) for allowance in micro],
        [Allowance(start, end, for_blocks / (len(bounds) - 1)) for start, end in pairwise(bounds)],
    )


def around(conversation: Conversation, blocks: list[Allowance], written: list[Allowance]) -> list[Allowance]:
    """The blocks less the ranges that a model has summarised. What remains shares their room by size."""
    if not written:
        return blocks
    bounds = {0, *(block.end for block in blocks), *(bound for s in written for bound in (s.start, s.end))}
    left = [(a, b) for a, b in pairwise(sorted(bounds)) if not any(s.start <= a < s.end for s in written)]
    rate = sum(block.tokens for block in blocks) / max(sum(conversation.tokens(a, b) for a, b in left), 1)
    most = max(block.tokens for block in blocks)
    return [Allowance(a, b, min(rate * conversation.tokens(a, b), most)) for a, b in left]


def _boundaries(
    conversation: Conversation, archive: Archive, starts: list[int], scores: Scores, count: int
) -> list[int]:
    """Near equal sizes, where the user takes the floor, a new time is stated or the score jumps."""
    if count < 2:
        return []
    stamped = list(archive.headings.stamp_ends)
    by_user = np.isin(starts, archive.position[archive.by_user])
    fitness = 0.5 * by_user + 0.5 * np.isin(starts, stamped) + np.abs(np.diff(scores, prepend=scores[0]))
    progress = (
        np.array([conversation.tokens(0, start) for start in starts]) * count / conversation.tokens(0, starts[-1])
    )
    best = {starts[int(np.argmax(fitness - 4 * np.abs(progress - block)))] for block in range(1, count)}
    return sorted(best - {0})
