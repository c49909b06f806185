"""What all calls share: the places, and what is known about each key, model and server."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from cachetools import LRUCache, TTLCache

from proxy.models.breaker import Breaker
from proxy.models.route import Route
from proxy.models.turns import Turns
from proxy.models.wording import Habits
from proxy.settings.address import Address
from proxy.settings.models import WriterSettings
from proxy.wire.body import Json

# People restart their own servers with other models and windows.
_RELEARN_SECONDS = 6 * 3600


@dataclass
class Line:
    """One model under one key, so that one caller's bad key or model stops nobody else."""

    breaker: Breaker = field(default_factory=Breaker)
    habits: Habits = field(default_factory=Habits)


class Traffic:
    def __init__(self, settings: WriterSettings) -> None:
        self.settings = settings
        self.outcomes = Counter[str]()
        self._places = asyncio.Semaphore(settings.calls_at_once)
        self._background_places = asyncio.Semaphore(max(settings.calls_at_once - 1, 1))
        self._lines: TTLCache[tuple[bytes, str], Line] = TTLCache(4096, _RELEARN_SECONDS)
        self._pauses = LRUCache[bytes, Breaker](4096)
        self._turns = defaultdict[str, Turns](lambda: Turns(settings.idle))

    def line(self, route: Route, model: str) -> Line:
        return self._lines.setdefault((route.key, model), Line())

    def pause(self, route: Route) -> Breaker:
        """Open while a key is rate-limited, whatever the model."""
        return self._pauses.setdefault(route.key, Breaker())

    def turns(self, address: Address) -> Turns:
        return self._turns[address.origin]

    def gives_way(self, route: Route) -> bool:
        return route.has_one_slot if self.settings.gives_way is None else self.settings.gives_way

    @contextlib.asynccontextmanager
    async def place(self, *, urgent: bool) -> AsyncIterator[None]:
        async with contextlib.nullcontext() if urgent else self._background_places, self._places:
            yield

    def status(self) -> Json:
        breakers = (*self._pauses.values(), *(line.breaker for line in self._lines.values()))
        return {"calls": dict(self.outcomes), "paused": dict(Counter(b.cause for b in breakers if b.seconds_left))}
