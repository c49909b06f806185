"""Time stamps and speakers' names that open messages, as in "(8 May, 13:56) Ana: ...", in logs and group chats."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from proxy.conversation.items import Item, per_item
from proxy.conversation.layout import Span
from proxy.text.cues import Cue, marked_sentences

_HEADING = re.compile(r"\s{0,3}([(\[](?:[^\n()\[\]]|\(\w{1,9}\)){4,48}[)\]])?\s{0,3}(?:(\w[\w .-]{0,24})[:：]\s)?")
# Fewer are not a convention of this chat, but ordinary text.
_MIN_USES = 3


@per_item
def _heading(item: Item) -> tuple[int, str]:
    """Where the stamp ends, and the name."""
    found = None if item.from_tool else _HEADING.match(item.text)
    if not found:
        return 0, ""
    is_stamp = found[1] and any(Cue.DATE in sentence.cues for sentence in marked_sentences(found[1]))
    return found.end(1) if is_stamp else 0, found[2] or ""


class Headings:
    def __init__(self, items: Sequence[Item]) -> None:
        headings = [_heading(item) for item in items]
        stamps = [Span(at, 0, end) for at, (end, _) in enumerate(headings) if end]
        self.stamps = stamps if len(stamps) >= _MIN_USES else []
        self.stamp_ends = {stamp.position: stamp.end for stamp in self.stamps}
        self._stamped = list(self.stamp_ends)
        uses = Counter(name for _, name in headings if name)
        self.speakers: dict[str, list[int]] = {name: [] for name, count in uses.items() if count >= _MIN_USES}
        for at, (_, name) in enumerate(headings):
            self.speakers.get(name, []).append(at)

    def stamp_over(self, position: int) -> list[Span]:
        """The latest stamp up to a position, if any: without it, "yesterday" in a quote means nothing."""
        index = bisect_right(self._stamped, position)
        return self.stamps[max(index - 1, 0) : index]
