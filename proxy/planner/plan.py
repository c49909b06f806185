"""The planner's entry: go on with the stored layout where it still serves, else fold."""

from collections.abc import Iterator
from dataclasses import replace

from proxy.conversation.layout import JOINT_TOKENS, Fold, Layout
from proxy.planner.fold import CannotFit, make_fold, size_of
from proxy.planner.turn import Prompt, Turn, insert_for, recall_for

# An insert that lacks only its least likely passages is not worth the cache that a fold costs.
_ENOUGH = 0.85


def plan(turn: Turn, stored: Layout, spare: Fold | None = None) -> Layout | CannotFit:
    """Plans a history that is over its budget.

    `stored` is what this branch was last sent. `spare` was made for a turn that the client has since changed.
    """
    turn = replace(turn, has_recalled=bool(stored.inserts))
    for layout in _candidates(turn, stored, spare):
        if continued := _continued(turn, layout, is_retry=layout is stored and _is_retry(turn, stored)):
            return continued
    return make_fold(turn)


def _candidates(turn: Turn, stored: Layout, spare: Fold | None) -> Iterator[Layout]:
    if stored.fold and (stored.fold.strips_thinking or not turn.strips_thinking):
        yield stored
    # The same digest without the inserts keeps the front of the provider's cache.
    for fold in (stored.fold, spare):
        if fold:
            strips = fold.strips_thinking or turn.strips_thinking
            layout = Layout(replace(fold, anchor=len(turn.conversation), strips_thinking=strips))
            if size_of(turn.conversation, layout) <= (turn.budget.level + turn.budget.limit) / 2:
                yield layout


def _is_retry(turn: Turn, stored: Layout) -> bool:
    newest = turn.conversation.newest
    return bool(stored.fold and stored.fold.anchor > newest) or any(i.position == newest for i in stored.inserts)


def _continued(turn: Turn, layout: Layout, is_retry: bool) -> Layout | None:
    fold, conversation = layout.fold, turn.conversation
    room = turn.budget.limit - size_of(conversation, layout) - JOINT_TOKENS
    if not fold or room < -JOINT_TOKENS:
        return None
    # More results may have come for a step that was folded while it was open.
    if fold.cut < len(conversation) and conversation.unit_at(fold.cut).start != fold.cut:
        return None
    if is_retry:
        return layout
    quoted = tuple(span for excerpt in layout.excerpts() for span in excerpt.quoted)
    prompt = Prompt(fold.cut, fold.carried, frozenset(clip.position for clip in fold.clips), quoted)
    recall = recall_for(turn, fold.searched, fold.cut)
    if not recall or not (needed := recall.tokens(prompt.present(recall.archive))):
        return layout
    if room < _ENOUGH * needed:
        return None
    insert = insert_for(turn, recall, prompt, room)
    return replace(layout, inserts=(*layout.inserts, insert)) if insert else layout
