"""Several providers, and keys of our own."""

from proxy.settings.section import Section, Url


class ProviderSettings(Section):
    """A further upstream."""

    url: Url


class AccessSettings(Section):
    """Who may call."""
