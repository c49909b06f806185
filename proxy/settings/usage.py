"""Usage records."""

from proxy.settings.section import Section


class UsageSettings(Section):
    """Usage records."""

    enabled: bool = True
