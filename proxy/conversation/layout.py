"""What the model is sent in place of a history: a fold, and the inserts made since."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# Joins our text to a message, or frames it as a message of its own.
JOINT_TOKENS = 4
# The first character of a tag that would open or close one of our wrappers.
OWN_TAG = re.compile(r"<(?=[\s/]{0,9}(?:folded|recalled)_)", re.I)


class Span(NamedTuple):
    """Characters of one item's transcript."""

    position: int
    start: int
    end: int


@dataclass(frozen=True)
class Excerpt:
    """Text that we wrote for the item at a position, and what it quotes."""

    position: int
    text: str
    tokens: int
    quoted: tuple[Span, ...]
    quoted_tokens: int


@dataclass(frozen=True)
class Block:
    """A range of folded positions with one heading in the digest."""

    start: int
    end: int
    summarised: bool  # else it has only a fallback line


@dataclass(frozen=True)
class Fold:
    anchor: int  # the history's length when the fold was made
    budget: int  # the nominal budget that it was made for
    digest: Excerpt  # its position is the cut: it stands for all before it
    blocks: tuple[Block, ...]
    searched: int  # positions before this one may have passages that the prompt lacks
    carried: tuple[int, ...]  # positions before the cut that are still sent as they are
    clips: tuple[Excerpt, ...]  # replace the text of items that are too big
    strips_thinking: bool  # thinking from before the anchor is bound to a prompt that is no longer sent
    written: int = 0  # the history's length when the digest was written; unlike the anchor, it never moves

    @property
    def cut(self) -> int:
        return self.digest.position


@dataclass(frozen=True)
class Addition:
    """Memories or an old image, attached to the item at a position. Whoever makes one also replays it."""

    position: int
    text: str
    tokens: int
    is_memory: bool
    parts: tuple[dict[str, Any], ...] = ()  # content parts that follow the text


@dataclass(frozen=True)
class Summary:
    """A model's account of a range of positions: a micro summary for one position, else a block's."""

    start: int
    end: int
    text: str
    tokens: int


@dataclass(frozen=True)
class Layout:
    fold: Fold | None = None
    inserts: tuple[Excerpt, ...] = ()
    additions: tuple[Addition, ...] = ()

    def positions(self, length: int) -> Sequence[int]:
        """Those of a history of this length that are sent, whole or clipped."""
        return [*self.fold.carried, *range(self.fold.cut, length)] if self.fold else range(length)

    def excerpts(self) -> list[Excerpt]:
        return [*((self.fold.digest, *self.fold.clips) if self.fold else ()), *self.inserts]
