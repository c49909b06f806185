"""What the model is sent in place of a history: a fold, and the inserts made since."""

from dataclasses import dataclass
from typing import NamedTuple

# Joins our text to a message, or frames it as a message of its own.
JOINT_TOKENS = 4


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

    @property
    def cut(self) -> int:
        return self.digest.position


@dataclass(frozen=True)
class Layout:
    fold: Fold | None = None
    inserts: tuple[Excerpt, ...] = ()

    def excerpts(self) -> list[Excerpt]:
        return [*((self.fold.digest, *self.fold.clips) if self.fold else ()), *self.inserts]
