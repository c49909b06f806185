"""Model-written summaries."""

from proxy.settings.section import Section


class SummarySettings(Section):
    """Model-written summaries."""

    enabled: bool = True
