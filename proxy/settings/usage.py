"""Usage records."""

from typing import Annotated

from pydantic import Field

from proxy.settings.section import Count, Section


class UsageSettings(Section):
    """The numbers behind the dashboard and /v1/context. They hold no text and no key."""

    enabled: bool = True
    """Store a record of each request. Response headers and /metrics work without them."""

    keep_days: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 90
    """Records and totals are deleted when they are so many days old."""

    max_records: Count = 2_000_000
    """Beyond so many requests, the oldest records are deleted early. Their totals stay."""
