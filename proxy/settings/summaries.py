"""Model-written summaries."""

from typing import Annotated

from pydantic import Field

from proxy.settings.section import Seconds, Section, Share


class SummarySettings(Section):
    """Model-written summaries."""

    enabled: bool = True
    """With false, folded history is shortened by quotes alone."""
    spend_share: Annotated[float, Field(ge=0, le=10)] = 0.25
    """The most tokens that a conversation's summaries may cost, as a share of the tokens forwarded for it."""
    start_at: Share = 0.7
    """Writing begins when a conversation fills this share of its budget, so that the first fold has summaries."""
    claim_seconds: Seconds = 15
    """How long a replica that has gone silent keeps a conversation's summaries to itself."""
