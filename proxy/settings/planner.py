"""The coverage planner's settings. Sizes are in tokens; shares are of the conversation's budget."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from proxy.settings.section import Count, Section, Share


class PlannerSettings(Section):
    safety: Annotated[float, Field(ge=0.3, le=1)] = 0.92
    reply_share: Share = 0.06
    reply_min: Count = 1000
    reply_max: Count = 3000

    recent_exchanges: Annotated[int, Field(ge=0)] = 4
    recent_share: Share = 0.3
    pin_share: Share = 0.25
    ledger_share: Share = 0.25

    passage_tokens: Annotated[int, Field(ge=16)] = 80
    relevance_weight: Share = 0.45
    recency_weight: Share = 0.2
    role_weight: Share = 0.15
    specificity_weight: Share = 0.2

    high_score: Share = 0.7
    high_tokens: Count = 100
    middle_score: Share = 0.4
    middle_tokens: Count = 50
    block_tokens: Count = 350
    block_floor: Count = 300
    block_raw_tokens: Count = 15_000
    max_blocks: Count = 8

    upgrade_share: Share = 0.2
    target: Annotated[float, Field(ge=0.2, le=1)] = 0.85
    headroom: Annotated[float, Field(ge=0, le=0.9)] = 0.4

    insert_tokens: Annotated[int, Field(ge=0)] = 6000
    insert_threshold: Share = 0.35

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for low, high in (("reply_min", "reply_max"), ("middle_score", "high_score"), ("block_floor", "block_tokens")):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} is above {high}")
        if not self.relevance_weight + self.recency_weight + self.role_weight + self.specificity_weight:
            raise ValueError("relevance_weight, recency_weight, role_weight and specificity_weight are all 0")
        return self
