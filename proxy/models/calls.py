"""Every call that contextfold makes to a chat model by itself."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from dataclasses import dataclass

from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.settings.models import ModelChoice
from proxy.settings.schema import Settings
from proxy.wire.body import Json


class CallFailed(Exception):
    """The model gave no whole answer. It has been counted already."""


@dataclass(frozen=True)
class Job:
    purpose: str  # "summary", "memory" or "image"
    prompt: str
    max_tokens: int
    schema: Json | None = None  # for structured output, where the provider offers it
    image_url: str | None = None
    urgent: bool = False  # a request waits for it, so it does not give way


@dataclass(frozen=True)
class Helper:
    """A model, and the caller on whose behalf it works. It holds a key, and lives only in memory."""

    model: str
    window: int | None

    async def complete(self, job: Job) -> str:
        raise CallFailed


class ModelCalls:
    def __init__(self, settings: Settings, note: Note) -> None:
        self._settings, self._note = settings, note

    def helper(self, exchange: Exchange, *choices: ModelChoice) -> Helper | None:
        """The first choice that names a URL or a model, else the request's own. None if the writer is off."""
        return None

    def spawn(self, key: Hashable, work: Callable[[], Awaitable[None]]) -> bool:
        """Starts background work, unless work with this key is under way or the queue is full."""
        return False

    @contextlib.asynccontextmanager
    async def foreground(self, exchange: Exchange) -> AsyncIterator[None]:
        """Held while a client's request is at its provider, so that background work can give way."""
        yield

    def describe(self) -> str:
        """For the start-up message: where text goes."""
        return ""

    def status(self) -> Json:
        """For /health."""
        return {}

    async def aclose(self) -> None:
        pass
