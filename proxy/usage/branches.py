"""Sorts the turns of a conversation into branches: a client keeps the chat's id when its user edits a message."""

from bisect import bisect_right, insort
from collections.abc import Sequence

from proxy.store.usage_sample import Figures, Sample


def branches_of(turns: Sequence[Sample]) -> list[list[Sample]]:
    """Each way from a first turn to one that nothing continues, the most recently used first."""
    turns = sorted(turns, key=lambda turn: turn.at)
    parents: dict[str, Sample | None] = {}
    by_length: list[Sample] = []
    for turn in turns:
        parents[turn.id] = _parent(turn.figures, by_length)
        insort(by_length, turn, key=_length)
    continued = {parent.id for parent in parents.values() if parent}
    branches = [[turn] for turn in reversed(turns) if turn.id not in continued]
    for branch in branches:
        while parent := parents[branch[-1].id]:
            branch.append(parent)
        branch.reverse()
    return branches


def _length(turn: Sample) -> int:
    return turn.figures.messages


def _parent(turn: Figures, by_length: list[Sample]) -> Sample | None:
    """The longest earlier request that this one repeats or extends; then an exact one, this model's, the last."""
    best, best_rank = None, (False, False)
    for earlier in reversed(by_length[: bisect_right(by_length, turn.messages, key=_length)]):
        if best and _length(earlier) < _length(best):
            break
        before = earlier.figures
        # Both trails, from the earlier request's last message backwards.
        shared = turn.trail[::-1][turn.messages - before.messages :]
        is_exact = shared == before.trail[::-1][: len(shared)]
        # Clients add documents to the newest message, and take them out again on the next turn.
        if is_exact or (before.messages < turn.messages and shared[1:] == before.trail[::-1][1 : len(shared)]):
            rank = is_exact, before.model == turn.model
            if not best or rank > best_rank:
                best, best_rank = earlier, rank
    return best
