"""Every call that contextfold makes to a chat model by itself."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from functools import partial

import httpx

from proxy.errors import ProxyError
from proxy.exchange.activity import Activity, Note
from proxy.exchange.exchange import Exchange
from proxy.models.helper import Helper
from proxy.models.job import CallFailed, Job
from proxy.models.noting import once_accepted
from proxy.models.route import Route, named_route, own_route
from proxy.models.traffic import Traffic
from proxy.models.wording import Habits, body_for
from proxy.settings.models import ModelChoice
from proxy.settings.schema import Settings
from proxy.upstream.client import Upstream
from proxy.upstream.discovery import Discovery
from proxy.wire.body import Json
from proxy.wire.chat import CHAT
from proxy.wire.reply import Reply, parse_reply

__all__ = ["CallFailed", "Helper", "Job", "ModelCalls"]

log = logging.getLogger(__name__)


class ModelCalls:
    """Lives on the event loop."""

    def __init__(self, settings: Settings, note: Note) -> None:
        self._settings, self._note = settings, note
        self._traffic = Traffic(settings.writer)
        self._named: dict[ModelChoice, Route] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    def helper(self, exchange: Exchange, *choices: ModelChoice) -> Helper | None:
        """The first choice that names a URL or a model, else the request's own. None if the writer is off."""
        if not self._settings.writer.enabled:
            return None
        choice = next((choice for choice in choices if choice.url or choice.model), None) or ModelChoice()
        model, caller = choice.model or exchange.request.model, exchange.caller
        if choice.url and (choice.key or choice.url != exchange.provider.upstream.address):
            route, tenant, window = self._route_to(choice), "", None
        else:
            route, tenant, window = own_route(exchange), caller.tenant, self._own_window(exchange, model)
        activity = partial(Activity, caller, exchange.scope.conversation, "call")
        note = once_accepted(self._note, exchange)
        return Helper(model, route, choice.window or window, tenant, self._traffic, note, activity)

    def spawn(self, key: Hashable, work: Callable[[], Awaitable[None]]) -> bool:
        """Starts background work, unless work with this key is under way or the queue is full."""
        if self.is_running(key) or len(self._tasks) >= self._settings.writer.queue:
            return False
        self._tasks[key] = asyncio.create_task(_run(work))
        self._tasks[key].add_done_callback(lambda _: self.is_running(key) or self._tasks.pop(key, None))
        return True

    def is_running(self, key: Hashable) -> bool:
        return key in self._tasks and not self._tasks[key].done()

    def cancel(self, matches: Callable[[Hashable], bool]) -> None:
        """Stops the work whose key matches. May be called from any thread."""
        for key, task in self._tasks.copy().items():
            if matches(key):
                task.get_loop().call_soon_threadsafe(task.cancel)

    @contextlib.asynccontextmanager
    async def foreground(self, exchange: Exchange) -> AsyncIterator[None]:
        """Held while a client's request is at its provider, so that background work can give way."""
        with self._traffic.turns(exchange.provider.upstream.address).request(exchange.report.breakdown.total):
            try:
                yield
            finally:
                if exchange.report.status == 429:
                    self._traffic.pause(own_route(exchange)).open("rate_limited", self._settings.writer.pause)

    async def count(self, exchange: Exchange, text: str) -> int:
        """The upstream's count for a prompt of this text, or 0. A request waits for it."""
        route, job, reply = own_route(exchange), Job("count", text, 1), Reply()
        # OpenAI's Responses API refuses a lower limit.
        limit = {route.limit_field: 1 if route.api is CHAT else 16}
        body = {"model": exchange.request.model, **body_for(job, route.api, Habits()), **limit}
        with self._traffic.turns(route.upstream.address).request(0), contextlib.suppress(ProxyError, httpx.HTTPError):
            reply.read(parse_reply((await route.post(body)).body))
        if not (usage := reply.usage):
            return 0
        spent = usage.input_tokens, usage.output_tokens
        self._note(Activity(exchange.caller, exchange.scope.conversation, "call", job.purpose, None, 1, *spent))
        return usage.input_tokens

    def describe(self) -> str:
        """For the start-up message: where text goes."""
        writer = self._settings.writer
        if not writer.enabled:
            return "No model writes summaries or reads memories (writer.enabled is false)."
        model = writer.model or "each request's own model"
        place = f"at {writer.url}" if writer.url else "at the request's upstream, with its key"
        return f"For summaries and memories, conversation text goes to {model} {place}."

    def status(self) -> Json:
        """For /health."""
        return {"enabled": self._settings.writer.enabled, "queued": len(self._tasks), **self._traffic.status()}

    async def aclose(self) -> None:
        for task in (tasks := list(self._tasks.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for route in self._named.values():
            await route.discovery.aclose()
            await route.upstream.aclose()

    def _own_window(self, exchange: Exchange, model: str) -> int | None:
        """In our tokens."""
        if model == exchange.request.model and (capacity := exchange.capacity):
            return int((capacity.input_limit or capacity.window) / max(capacity.ratio, 1))
        return self._settings.rule_for(model).window

    def _route_to(self, choice: ModelChoice) -> Route:
        if choice.url and choice not in self._named:
            timeouts = self._settings.timeouts
            upstream = Upstream(choice.url, connect_timeout=timeouts.connect, read_timeout=timeouts.read)
            self._named[choice] = named_route(choice, upstream, Discovery(upstream))
        return self._named[choice]


async def _run(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except CallFailed:
        pass
    except Exception as error:
        # The message could quote a conversation.
        log.warning("Background work failed (%s).", type(error).__name__)
        log.debug("Its cause:", exc_info=True)
