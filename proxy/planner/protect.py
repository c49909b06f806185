"""Which parts of the history are still sent whole."""

from bisect import bisect_left

from proxy.conversation.history import Conversation
from proxy.conversation.items import Keep, Kind

# "Make that shorter" needs the last answer whole, so it gets more room than other recent turns.
_LAST_EXCHANGE_SHARE = 0.6
_UNKNOWN_ITEMS_SHARE = 0.1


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
    """Units before the cut that must stay, and the newest ones of unknown types that fit their share."""
    carried: set[int] = set()
    spare = _UNKNOWN_ITEMS_SHARE * room
    for position in reversed([at for at in range(cut) if conversation.items[at].keep]):
        unit = conversation.unit_at(position)
        if conversation.items[position].keep is Keep.IF_ROOM and position not in carried:
            spare -= conversation.tokens(unit.start, unit.stop)
            if spare < 0:
                continue
        carried.update(unit)
    return tuple(sorted(carried))
