"""Long-term memory."""

from proxy.settings.models import ModelChoice


class MemorySettings(ModelChoice):
    """Long-term memory."""

    enabled: bool = True
