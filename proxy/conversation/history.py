"""The history of a request: its items, the units that they form, and a running hash."""

import hashlib
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from proxy.conversation.items import Item, Kind


class _Units(NamedTuple):
    """The units of the first `length` positions, and what is needed to go on from there."""

    length: int
    starts: list[int]
    callers: dict[str, int]
    in_step: bool = False
    reasoned: bool = False


class Conversation:
    """A *position* counts the items other than system messages, which clients rewrite from turn to turn.

    A *unit* is a range of positions that is never cut: a message, or a model step with its results.
    """

    def __init__(self, sent: Sequence[Item], captioned: int = 0) -> None:
        self.captioned = captioned  # how many images have a description: they add to the text but not to the hash
        self.sent: list[Item] = []
        self.items: list[Item] = []
        self.sources: list[int] = []  # each position's index in `sent`
        self.system: list[int] = []
        self.system_tokens, self._tokens_before = 0, [0]
        self._known_keys, self._known_units = [b""], _Units(0, [], {})
        self._add(sent)

    def extended(self, more: Sequence[Item]) -> Conversation:
        """Only the new items are looked at."""
        longer = Conversation(())
        longer.sent, longer.items, longer.sources, longer.system = self.sent, self.items, self.sources, self.system
        longer.system_tokens, longer._tokens_before = self.system_tokens, self._tokens_before
        longer._known_keys, longer._known_units = self._known_keys, self._known_units
        longer._add(more)
        return longer

    def _add(self, more: Sequence[Item]) -> None:
        """Makes new lists, since a shorter conversation may share the old ones."""
        numbered = list(enumerate(more, len(self.sent)))
        spoken = [item for item in more if item.kind is not Kind.SYSTEM]
        self.sent, self.items = [*self.sent, *more], self.items + spoken
        self.sources = self.sources + [index for index, item in numbered if item.kind is not Kind.SYSTEM]
        self.system = self.system + [index for index, item in numbered if item.kind is Kind.SYSTEM]
        self.system_tokens += sum(item.tokens for item in more if item.kind is Kind.SYSTEM)
        totals = list(accumulate([item.tokens for item in spoken], initial=self._tokens_before[-1]))
        self._tokens_before = self._tokens_before + totals[1:]

    def __len__(self) -> int:
        return len(self.items)

    def tokens(self, start: int = 0, end: int | None = None) -> int:
        return self._tokens_before[-1 if end is None else end] - self._tokens_before[start]

    @cached_property
    def keys(self) -> list[bytes]:
        """`keys[n]` names the first n items."""
        keys, sha256 = list(self._known_keys), hashlib.sha256
        for item in self.items[len(keys) - 1 :]:
            keys.append(sha256(keys[-1] + item.fingerprint).digest())
        self._known_keys = keys
        return keys

    @cached_property
    def unit_starts(self) -> list[int]:
        known, starts, callers, in_step, reasoned = self._known_units
        starts, callers = list(starts), dict(callers)
        for position, item in enumerate(self.items[known:], known):
            if item.kind is Kind.RESULT and starts:
                # Whatever stands between a call and its result joins their unit.
                while starts[-1] > callers.get(item.answers or "", position):
                    starts.pop()
                in_step = reasoned = False
                continue
            # In a group chat, one speaker's message follows another's.
            stands_alone = item.is_prose and self.items[position - 1].is_prose and not reasoned
            if stands_alone or not (in_step and (item.kind is Kind.MODEL or (item.kind is Kind.OTHER and reasoned))):
                starts.append(position)
                in_step, reasoned = item.kind is Kind.MODEL, False
            reasoned |= item.reasoning
            for call in item.calls:
                callers[call.id] = position
        self._known_units = _Units(len(self.items), starts, callers, in_step, reasoned)
        return starts

    def unit_at(self, position: int) -> range:
        starts = self.unit_starts
        after = bisect_right(starts, position)
        return range(starts[after - 1], starts[after] if after < len(starts) else len(self.items))

    @cached_property
    def newest(self) -> int:
        """The position of the newest turn. A compaction trigger may follow it, or the start of the answer."""
        if len(self.items) > 1 and self.items[-1].is_prose and self.items[-2].kind is Kind.USER:
            return len(self.items) - 2
        spoken = (at for at in reversed(range(len(self.items))) if self.items[at].kind is not Kind.OTHER)
        return next(spoken, len(self.items) - 1)

    @cached_property
    def request(self) -> int | None:
        """The position of the user's current request."""
        return next((at for at in reversed(range(len(self.items))) if is_typed(self.items[at])), None)


def is_typed(item: Item) -> bool:
    """Whether these are the user's own words."""
    return item.kind is Kind.USER and not item.generated and bool(item.text)
