"""The models that contextfold calls by itself."""

from pydantic import SecretStr

from proxy.settings.section import Section, Url


class ModelChoice(Section):
    """Whatever is left out is the request's own."""

    url: Url | None = None
    """Another provider's base URL. The caller's key never goes there."""
    model: str | None = None
    """Another model."""
    key: SecretStr | None = None
    """The key for that provider."""


class WriterSettings(ModelChoice):
    """The model that writes summaries and reads memories, in the background."""

    enabled: bool = True
    """With false, contextfold makes no model call of its own."""
