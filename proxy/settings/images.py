"""Images."""

from proxy.settings.models import ModelChoice


class ImageSettings(ModelChoice):
    """Images."""

    enabled: bool = True
