"""Finds each model's window, and remembers it so that requests seldom wait."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from cachetools import LRUCache

from proxy.upstream import catalog, description, probes
from proxy.upstream.client import Upstream
from proxy.upstream.headers import Headers, credential_headers
from proxy.upstream.listings import LLAMA_CPP, LM_STUDIO, OLLAMA
from proxy.upstream.probes import Survey
from proxy.upstream.window import Window

log = logging.getLogger(__name__)

HOSTED_SECONDS = 3600.0
LOCAL_SECONDS = 30.0
HOSTED_UNSURE_SECONDS = 30.0
LOCAL_UNSURE_SECONDS = 5.0
DESCRIBE_SECONDS = 2.8
_MAX_NAME = 512
_LOAD_ON_DEMAND = (OLLAMA, LLAMA_CPP, LM_STUDIO)
_TAKE_USAGE_OPTION = (
    "api.openai.com",
    "openrouter.ai",
    "api.deepseek.com",
    "api.groq.com",
    "api.anthropic.com",
    "api.x.ai",
    "generativelanguage.googleapis.com",
)


@dataclass(frozen=True, slots=True)
class _Answer:
    window: Window | None
    expires: float
    unsure: bool
    """The upstream failed, or has not loaded the model: trying harder may give more."""
    tried_hard: bool


class _Flights[T]:
    """One task per key at a time, shared by all who ask."""

    def __init__(self) -> None:
        self.tasks: dict[Hashable, asyncio.Task[T]] = {}

    def start(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        if key not in self.tasks:
            self.tasks[key] = asyncio.create_task(work())
            self.tasks[key].add_done_callback(lambda _: self.tasks.pop(key))
        return self.tasks[key]


class Discovery:
    def __init__(self, upstream: Upstream) -> None:
        self.server: str | None = None
        self._upstream = upstream
        self._address = address = upstream.address
        self._states_no_windows = not address.is_local and (address.is_azure or address.within("api.openai.com"))
        self._host_takes_usage_option = address.is_azure or address.within(*_TAKE_USAGE_OPTION)
        # Keyed by tenant: lists differ per key, and one caller's bad key must not blind the others.
        self._surveys: LRUCache[str, tuple[Survey, float]] = LRUCache(256)
        self._answers: LRUCache[tuple[str, str], _Answer] = LRUCache(8192)
        self._surveying: _Flights[tuple[Survey, float]] = _Flights()
        self._answering: _Flights[_Answer] = _Flights()

    @property
    def truncates(self) -> bool:
        """Whether the upstream cuts a prompt that is too long, without an error."""
        return self.server == OLLAMA

    @property
    def takes_usage_option(self) -> bool:
        """Whether the upstream is known to accept `stream_options.include_usage`."""
        return self._host_takes_usage_option or self.server is not None

    def known(self, model: str, tenant: str) -> Window | None:
        answer = self._answers.get((tenant, model))
        return answer.window if answer else None

    async def find(self, model: str, tenant: str, headers: Headers, *, big: bool) -> Window | None:
        """Only a `big` request waits for a model to load, or for a second try after a failure."""
        answer = self._answers.get((tenant, model))
        if answer is None:
            if len(model) > _MAX_NAME or not model.isprintable():
                return None
            # Shielded, because other requests share the flight.
            answer = await asyncio.shield(self._start(model, tenant, headers, hard=big))
        elif big and answer.unsure and (not answer.tried_hard or monotonic() >= answer.expires):
            flight = self._start(model, tenant, headers, hard=True)
            if answer.window is None or self.truncates:
                answer = await asyncio.shield(flight)
        elif monotonic() >= answer.expires:
            self._start(model, tenant, headers, hard=False)
        return answer.window

    async def describe(self) -> str:
        """One or two lines for the start-up message, asked without a caller's key."""
        try:
            async with asyncio.timeout(DESCRIBE_SECONDS):
                return description.describe(
                    self._address, await self._ask([]), has_key=bool(self._upstream.account.key)
                )
        except TimeoutError:
            return f"The upstream {self._address} did not answer within 3 s."
        except Exception as error:
            return f"The upstream {self._address} could not be checked ({type(error).__name__})."

    async def aclose(self) -> None:
        """Stops the questions that are under way."""
        tasks = [*self._answering.tasks.values(), *self._surveying.tasks.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, model: str, tenant: str, headers: Headers, *, hard: bool) -> asyncio.Task[_Answer]:
        return self._answering.start(
            (tenant, model, hard), lambda: self._refresh(model, tenant, credential_headers(headers), hard)
        )

    async def _refresh(self, model: str, tenant: str, credentials: Headers, hard: bool) -> _Answer:
        try:
            window, expires, unsure = await self._look(model, tenant, credentials, hard)
        except Exception as error:
            # A request can do without its window, so nothing here may fail it.
            log.warning("Could not find a model's window (%s).", type(error).__name__)
            window, expires, unsure = None, 0, True
        if unsure:
            # An outage or an unloaded model does not change the window last seen.
            window, expires = self.known(model, tenant) or window, self._expiry(unsure=True)
        answer = self._answers[tenant, model] = _Answer(window, expires, unsure, hard)
        return answer

    async def _look(
        self, model: str, tenant: str, credentials: Headers, hard: bool
    ) -> tuple[Window | None, float, bool]:
        """The window, when to look again, and whether the answer is unsure."""
        survey, expires = await self._survey(model, tenant, credentials, hard)
        listing = survey.listing
        window = listing.window(model)
        if window is None and listing.router:
            window = await probes.ask_router(self._upstream, model, credentials, load=hard)
        elif window is None and listing.server == OLLAMA and hard:
            window = await probes.load_in_ollama(self._upstream, model, credentials)
        if window:
            return window, expires, False
        if not (self.server or listing.hint) and catalog.applies_to(self._address):
            window = await asyncio.to_thread(catalog.look_up, self._address, model)
        return window, expires, survey.failed or listing.server in _LOAD_ON_DEMAND

    async def _survey(self, model: str, tenant: str, credentials: Headers, hard: bool) -> tuple[Survey, float]:
        if self._states_no_windows:
            return Survey(), self._expiry(unsure=False)
        if cached := self._surveys.get(tenant):
            survey, expires = cached
            may_have_loaded = survey.listing.server in _LOAD_ON_DEMAND and not survey.listing.window(model)
            if monotonic() < expires and not may_have_loaded and not (hard and survey.failed):
                return cached
        return await asyncio.shield(self._surveying.start(tenant, lambda: self._survey_anew(tenant, credentials)))

    async def _survey_anew(self, tenant: str, credentials: Headers) -> tuple[Survey, float]:
        survey = await self._ask(credentials)
        entry = self._surveys[tenant] = survey, self._expiry(unsure=survey.failed)
        return entry

    async def _ask(self, credentials: Headers) -> Survey:
        survey = await probes.survey(self._upstream, credentials)
        if survey.listing.server or (survey.listing.models and not survey.failed):
            self.server = survey.listing.server
        return survey

    def _expiry(self, *, unsure: bool) -> float:
        # People restart their own servers with other windows.
        if self._address.is_local or self.server:
            return monotonic() + (LOCAL_UNSURE_SECONDS if unsure else LOCAL_SECONDS)
        return monotonic() + (HOSTED_UNSURE_SECONDS if unsure else HOSTED_SECONDS)
