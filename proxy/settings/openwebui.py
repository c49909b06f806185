"""Status lines and figures in Open WebUI's page."""

from proxy.settings.section import Section


class OpenWebUISettings(Section):
    """Status lines and figures in Open WebUI's page."""

    enabled: bool = True
