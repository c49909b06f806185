"""Which parts of the history are still sent whole."""

from bisect import bisect_left

from proxy.conversation.history import Conversation
from proxy.conversation.items import Keep, Kind

# "Make that shorter" needs the last answer whole, so it gets more room than other recent turns.
_LAST_EXCHANGE_SHARE = 0.6
_CARRIED_SHARES = {Keep.IF_ROOM: 0.1, Keep.FOUND_TOOLS: 0.4}


def protected_cut(conversation: Conversation, opening: int, room: int, free: float, share: float, wanted: int) -> int:
    """Where the recent exchanges before the open unit begin, as far as `free` tokens and their share allow.

    In a tool loop, each step is an exchange.
    """
    cut, exchanges = opening, 0
    in_chat = conversation.items[conversation.newest].kind is Kind.USER
    while cut and exchanges < wanted:
        unit = conversation.unit_at(cut - 1)
        roles = {conversation.items[at].kind for at in unit}
        is_last = in_chat and not exchanges and Kind.RESULT not in roles
        allowed = max(share, _LAST_EXCHANGE_SHARE) if is_last else share
        if conversation.tokens(unit.start, opening) > min(allowed * room, free):
            break
        cut = unit.start
        exchanges += Kind.RESULT in roles or (Kind.USER in roles and unit.stop != opening)
    return cut


def extended_cut(conversation: Conversation, cut: int, tokens: float) -> int:
    """The cut moved back by whole units, for at most so many more tokens."""
    starts = conversation.unit_starts
    index = bisect_left(starts, True, key=lambda start: conversation.tokens(start, cut) <= max(tokens, 0))
    return min(starts[index], cut) if index < len(starts) else cut


def carried_positions(conversation: Conversation, cut: int, room: int) -> tuple[int, ...]:
    """Units before the cut that must stay, and the newest of those that are kept within a share."""
    carried: set[int] = set()
    spare = {keep: share * room for keep, share in _CARRIED_SHARES.items()}
    for position in reversed([at for at in range(cut) if conversation.items[at].keep]):
        unit = conversation.unit_at(position)
        if (keep := conversation.items[position].keep) in spare and position not in carried:
            if (size := conversation.tokens(unit.start, unit.stop)) > spare[keep]:
                continue
            spare[keep] -= size
        carried.update(unit)
    return tuple(sorted(carried))
