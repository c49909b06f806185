"""The models that contextfold calls by itself."""

from typing import Annotated

from pydantic import Field, model_validator

from proxy.settings.secret import Key
from proxy.settings.section import Count, Seconds, Section, Url, WindowSize


class ModelChoice(Section):
    """Whatever is left out is the request's own."""

    url: Url | None = None
    """Another provider's base URL. The caller's key never goes there."""
    model: str | None = None
    """Another model."""
    key: Key | None = None
    """The key for that provider. It needs `url`, so that it can go nowhere else."""
    window: WindowSize | None = None
    """That model's window in tokens, if its provider does not state it."""

    @model_validator(mode="after")
    def _key_has_a_url(self) -> ModelChoice:
        if self.key and not self.url:
            raise ValueError("key needs url, the provider that the key is for")
        return self


class WriterSettings(ModelChoice):
    """The model that writes summaries and reads memories, in the background."""

    enabled: bool = True
    """With false, contextfold makes no model call of its own."""
    calls_at_once: Count = 6
    """The most calls under way at one time. One of them is kept for a call that a request waits for."""
    queue: Count = 256
    """The most background tasks at one time. Further ones are left for their conversation's next request."""
    timeout: Seconds = 300
    """Seconds that one call may take."""
    backoff: Seconds = 2
    """Seconds before a failed call is tried again. Each further wait is twice as long."""
    pause: Seconds = 30
    """Seconds without calls after a 429 that names no time, or after three failed tries in a row."""
    gives_way: bool | None = None
    """Whether background calls wait for an idle server, and stop for a request. By default they do on a local
    llama.cpp, Ollama or LM Studio."""
    idle: Annotated[float, Field(ge=0)] = 15
    """Seconds without a request after which such a server counts as idle."""
