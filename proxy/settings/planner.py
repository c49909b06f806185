"""The coverage planner's settings."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from proxy.settings.section import Count, Section, Share


class PlannerSettings(Section):
    """How histories are folded. Sizes are in tokens, and shares are of the conversation's budget unless said."""

    safety: Annotated[float, Field(ge=0.3, le=1)] = 0.92
    """The share of the window that is used. The rest covers errors in counting."""
    reply_share: Share = 0.06
    """Room for the reply, as a share of the window, when a request sets no limit."""
    reply_min: Count = 1000
    """The least such room, though never over a sixth of the window."""
    reply_max: Count = 3000
    """The most such room."""

    recent_exchanges: Annotated[int, Field(ge=0)] = 4
    """Recent exchanges or tool steps that a fold keeps whole."""
    recent_share: Share = 0.3
    """The most that they may take."""
    pin_share: Share = 0.25
    """The most that the user's rules, steering, dates and codes may take word for word."""
    ledger_share: Share = 0.25
    """The most that the ledger of folded tool work may take."""

    passage_tokens: Annotated[int, Field(ge=16)] = 80
    """The size of the passages that are searched and quoted."""
    relevance_weight: Share = 0.45
    """In a passage's score, the weight of its match with the newest turn."""
    recency_weight: Share = 0.2
    """The weight of being recent."""
    role_weight: Share = 0.15
    """The weight of who said it: the user before the assistant before a tool."""
    specificity_weight: Share = 0.2
    """The weight of saying what the rest of the history does not."""

    high_score: Share = 0.7
    """A message that scores this gets a micro summary of high_tokens."""
    high_tokens: Count = 100
    """The size of the larger micro summary."""
    middle_score: Share = 0.4
    """A message that scores this gets a micro summary of middle_tokens."""
    middle_tokens: Count = 50
    """The size of the smaller micro summary."""
    block_tokens: Count = 350
    """The size of a block's summary."""
    block_floor: Count = 300
    """With less room than this for each, there are fewer blocks."""
    block_raw_tokens: Count = 15_000
    """How much history one block stands for."""
    max_blocks: Count = 8
    """The most blocks in a digest."""

    upgrade_share: Share = 0.2
    """The share of a digest kept for the passages that say most for their size."""
    target: Annotated[float, Field(ge=0.2, le=1)] = 0.85
    """The share of the window that a new fold and its insert may fill."""
    headroom: Annotated[float, Field(ge=0, le=0.9)] = 0.4
    """The share of that target left empty for the coming turns. More means fewer folds; 0 fills the target."""

    insert_tokens: Annotated[int, Field(ge=0)] = 6000
    """The most that one turn recalls from the folded history. 0 turns inserts off."""
    insert_threshold: Share = 0.35
    """How well the folded history must match a turn for an insert. Lower means more inserts."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for low, high in (("reply_min", "reply_max"), ("middle_score", "high_score"), ("block_floor", "block_tokens")):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} is above {high}")
        if not self.relevance_weight + self.recency_weight + self.role_weight + self.specificity_weight:
            raise ValueError("relevance_weight, recency_weight, role_weight and specificity_weight are all 0")
        return self
