"""Status lines and figures in Open WebUI's page."""

from proxy.settings.section import Seconds, Section


class OpenWebUISettings(Section):
    """Status lines and figures in Open WebUI's page."""

    enabled: bool = True
    """With false, Open WebUI gets no status lines and no figures in its tooltip. An upstream's own `event` keys are
    removed either way."""
    progress_after: Seconds = 3
    """Seconds without output before a line says what the answer is waiting for."""
