"""Makes a new fold: chooses the cut, clips what is too big, and shares the room out."""

from dataclasses import dataclass, replace

from proxy.conversation.history import Conversation
from proxy.conversation.items import Keep, Kind
from proxy.conversation.layout import JOINT_TOKENS, Excerpt, Fold, Layout
from proxy.planner.clip import MIN_CLIP_TOKENS, clip
from proxy.planner.digest import MIN_DIGEST_TOKENS, DigestBuilder
from proxy.planner.protect import carried_positions, extended_cut, protected_cut
from proxy.planner.turn import Prompt, Turn, insert_for, recall_for

# What is kept for the history beside an open unit that has to be clipped.
_HISTORY_SHARE = 0.3
# A clipped tool result leaves room for the steps that follow it.
_CLIPPED_STEP_SHARE = 0.6
# The part of the top-up that goes to more recent units.
_TAIL_SHARE = 0.25
# Summaries keep this much even beside a large insert.
_SUMMARY_SHARE = 0.03
_LEDGER_FLOOR = 0.7
# A question may need the room for an insert. If it does not, the top-up moves the cut back again.
_RECENT_FOR_QUESTION = 0.5


@dataclass(frozen=True)
class CannotFit:
    unfoldable: int  # tokens of the history that can be neither folded nor clipped


@dataclass(frozen=True)
class _Opening:
    """The open unit, and the text that each of its clipped items may keep."""

    start: int
    tokens: int
    allowances: dict[int, int]


def make_fold(turn: Turn) -> Layout | CannotFit:
    conversation, budget, settings = turn.conversation, turn.budget, turn.settings
    opening = _opening(turn)
    if isinstance(opening, CannotFit):
        return opening
    carried = carried_positions(conversation, opening.start, budget.limit)
    kept = opening.tokens + _tokens_of(conversation, carried)
    free = budget.limit - kept - _claim_of_history(turn, opening.start)
    share = settings.recent_share * (_RECENT_FOR_QUESTION if turn.query.asks == 1 else 1)
    protected = protected_cut(conversation, opening.start, budget.limit, free, share, settings.recent_exchanges)
    extent = len(conversation) if opening.allowances else protected
    search, recall = turn.search(extent), recall_for(turn, extent, protected)
    prompt = Prompt(protected, carried, frozenset())

    spare = budget.level - kept - conversation.tokens(protected, opening.start)
    cut = extended_cut(conversation, protected, _TAIL_SHARE * (spare - recall.tokens(prompt.present(search.archive))))
    prompt = replace(prompt, cut=cut, carried=tuple(at for at in carried if at < cut))
    clips = tuple(clip(search, at, turn.count, tokens) for at, tokens in opening.allowances.items())
    whole = _tail_tokens(conversation, cut, prompt.carried, clips)

    digest = DigestBuilder(conversation, search, cut, prompt.carried, turn.count, settings)
    digest.pin(budget.limit - whole, settings.pin_share * budget.limit)
    wish = settings.ledger_share * budget.limit
    roomy = min(max(budget.level - whole - digest.tokens, _LEDGER_FLOOR * wish), wish)
    digest.add_ledger(min(roomy, budget.limit - whole - digest.tokens))

    floor = min(digest.tokens + _SUMMARY_SHARE * budget.limit, budget.limit - whole)
    prompt = replace(prompt, quoted=tuple(digest.selection.spans))
    insert = insert_for(turn, recall, prompt, int(budget.target - whole - floor))
    whole += insert.tokens + JOINT_TOKENS if insert else 0
    elsewhere = search.archive.covered(insert.quoted if insert else ())
    digest.summarise(max(budget.level - whole, floor), elsewhere, turn.summaries())
    text, blocks = digest.finish(budget.limit - whole - JOINT_TOKENS)

    length = len(conversation)
    fold = Fold(length, budget.nominal, text, blocks, extent, prompt.carried, clips, turn.strips_thinking, length)
    layout = Layout(fold, (insert,) if insert else ())
    return layout if (size := size_of(conversation, layout)) <= budget.limit else CannotFit(size)


def _claim_of_history(turn: Turn, before: int) -> float:
    """What the current request and the pins may need of the history before a position."""
    conversation, request = turn.conversation, turn.conversation.request
    asked = conversation.items[request].tokens if request is not None and request < before else 0
    return min(conversation.tokens(0, before), asked + turn.settings.pin_share * turn.budget.limit) + MIN_DIGEST_TOKENS


def _opening(turn: Turn) -> _Opening | CannotFit:
    conversation, budget = turn.conversation, turn.budget
    if not len(conversation):
        return CannotFit(0)
    unit = conversation.unit_at(conversation.newest)
    start, tokens = unit.start, conversation.tokens(unit.start)
    is_request = conversation.items[start].kind is Kind.USER
    carried = _tokens_of(conversation, carried_positions(conversation, start, budget.limit))
    least = (MIN_DIGEST_TOKENS + JOINT_TOKENS if start else 0) + carried
    claim = least if is_request else max(least, _claim_of_history(turn, start) + carried)
    if tokens <= budget.limit - claim:
        return _Opening(start, tokens, {})

    history = min(conversation.tokens(0, start), _HISTORY_SHARE * budget.target) + least
    room = budget.target - history if is_request else min(budget.limit - claim, _CLIPPED_STEP_SHARE * budget.target)
    open_items, last = enumerate(conversation.items[start:], start), len(conversation) - 1
    sizes = {at: item.text_tokens for at, item in open_items if item.editable or (item.is_prose and at == last)}
    rigid = tokens - sum(sizes.values())
    smallest = rigid + sum(min(size, MIN_CLIP_TOKENS) for size in sizes.values())
    if smallest <= budget.limit - (least if is_request else min(claim, least + budget.limit / 2)):
        allowances = _shared_out(sizes, int(max(room, smallest)) - rigid)
        return _Opening(start, tokens - sum(sizes[at] - allowances[at] for at in allowances), allowances)
    if is_request or any(conversation.items[at].keep is Keep.ALWAYS for at in unit):
        return CannotFit(smallest + least)
    # A step whose calls alone are too big cannot be clipped, since they may be signed. It folds like any other.
    return _Opening(unit.stop, conversation.tokens(unit.stop), {})


def _shared_out(sizes: dict[int, int], room: int) -> dict[int, int]:
    """Equal shares, with what the small items do not need going to the large ones."""
    allowances = {}
    for index, at in enumerate(sorted(sizes, key=lambda at: sizes[at])):
        share = room // (len(sizes) - index)
        if sizes[at] > share:
            allowances[at] = share
        room -= min(sizes[at], share)
    return dict(sorted(allowances.items()))


def _tokens_of(conversation: Conversation, positions: tuple[int, ...]) -> int:
    return sum(conversation.items[at].tokens for at in positions)


def _tail_tokens(conversation: Conversation, cut: int, carried: tuple[int, ...], clips: tuple[Excerpt, ...]) -> int:
    saved = sum(conversation.items[clip.position].text_tokens - clip.tokens for clip in clips)
    return conversation.tokens(cut) + _tokens_of(conversation, carried) - saved


def size_of(conversation: Conversation, layout: Layout) -> int:
    """The tokens of the history as the layout sends it."""
    inserts = sum(insert.tokens + JOINT_TOKENS for insert in layout.inserts)
    if not (fold := layout.fold):
        return conversation.tokens() + inserts
    whole = _tail_tokens(conversation, fold.cut, fold.carried, fold.clips)
    return whole + inserts + (fold.digest.tokens + JOINT_TOKENS if fold.digest.text else 0)
