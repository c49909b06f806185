"""One model, called on one caller's behalf, with retries."""

import asyncio
import random
from dataclasses import dataclass, replace
from functools import partial

import httpx

from proxy.errors import ProxyError
from proxy.exchange.activity import Activity, Note
from proxy.models.breaker import LONGEST_SECONDS
from proxy.models.job import CallFailed, Job
from proxy.models.route import Answer, Route
from proxy.models.traffic import Line, Traffic
from proxy.models.wording import THINKING_TOKENS, Said, body_for, read_answer
from proxy.tokens.text import tokenizer_for
from proxy.upstream.overflow import read_overflow
from proxy.wire.body import Json
from proxy.wire.chat import CHAT
from proxy.wire.reply import Reply, Usage, parse_reply

_TRIES = 3
_FRAMING = 32
# The share of a refused call's size that later calls may have.
_AFTER_OVERFLOW = 0.9
# Ollama states a window only once the model is loaded, and cuts a longer prompt in silence.
_UNLOADED_WINDOW = 2048
_TEMPERATURE = 0.1
_PASSING = ("unreachable", "server_error")
_WORTH_ANOTHER_TRY = (*_PASSING, "rate_limited", "gave_way")
_NOTHING = Usage(0, 0, 0)


@dataclass(frozen=True, repr=False)
class Helper:
    """A model, and the caller on whose behalf it works. It holds a key, and lives only in memory."""

    model: str
    _route: Route
    _stated_window: int | None
    _tenant: str
    _traffic: Traffic
    _note: Note
    _activity: partial[Activity]

    @property
    def window(self) -> int | None:
        """As far as it is known now. `find_window` asks the provider."""
        found = self._route.discovery.known(self.model, self._tenant)
        sizes = (self._line.habits.window, self._stated_window or (found.tokens if found else None))
        return min(filter(None, sizes), default=_UNLOADED_WINDOW if self._route.discovery.truncates else None)

    @property
    def is_available(self) -> bool:
        return not (self._line.breaker.seconds_left or self._traffic.pause(self._route).seconds_left)

    @property
    def thinking_tokens(self) -> int:
        """What a call may cost beyond its prompt and its reply limit."""
        return THINKING_TOKENS * self._line.habits.thinks

    async def find_window(self) -> int | None:
        if not self._stated_window:
            await self._route.discovery.find(self.model, self._tenant, self._route.headers, big=False)
        return self.window

    async def complete(self, job: Job) -> str:
        """The whole text of the answer. Raises CallFailed."""
        await self.find_window()
        tries = 0
        while True:
            if job.before_try:
                await job.before_try()
            try:
                return await self._in_turn(job)
            except CallFailed as failure:
                # Each habit is mended only once.
                tries += failure.code != "mended"
                if tries == _TRIES or failure.code not in (*_WORTH_ANOTHER_TRY, "mended"):
                    raise
                if failure.code in _PASSING:
                    await asyncio.sleep(self._traffic.settings.backoff * 2 ** (tries - 1) * random.uniform(0.5, 1))

    @property
    def _line(self) -> Line:
        return self._traffic.line(self._route, self.model)

    async def _in_turn(self, job: Job) -> str:
        turns = self._traffic.turns(self._route.upstream.address)
        if job.urgent:
            with turns.request(0):
                return await self._in_place(job)
        if seconds := self._traffic.pause(self._route).seconds_left:
            await asyncio.sleep(seconds + random.uniform(0.01, 0.1 * seconds + 0.01))
        if self._traffic.gives_way(self._route):
            return await turns.when_idle(partial(self._in_place, job))
        return await self._in_place(job)

    async def _in_place(self, job: Job) -> str:
        tokens = tokenizer_for(self.model).count(job.prompt)
        async with self._traffic.place(urgent=job.urgent):
            if self._line.breaker.seconds_left:
                raise CallFailed("paused")
            if self._traffic.pause(self._route).seconds_left:
                raise CallFailed("rate_limited")
            return await self._try(job, tokens)

    def _reply_limit(self, job: Job, tokens: int) -> int:
        limit = job.max_tokens + self.thinking_tokens
        if (window := self.window) and (limit := min(limit, window - tokens - _FRAMING)) < job.max_tokens:
            raise CallFailed("too_long")
        return limit

    def _body(self, job: Job, limit: int) -> Json:
        route, habits = self._route, self._line.habits
        field = (route.api is CHAT and habits.limit_field) or route.limit_field
        # Small models lose facts at the default. Hosted ones may refuse another, and thinking ones may loop.
        is_steered = route.discovery.server and habits.takes_temperature and not habits.thinks
        sampling = {"temperature": _TEMPERATURE} if is_steered else {}
        return {"model": self.model, **body_for(job, route.api, habits), **sampling, field: limit}

    async def _try(self, job: Job, tokens: int) -> str:
        limit = self._reply_limit(job, tokens)
        body, had_thought = self._body(job, limit), self._line.habits.thinks
        reply, outcome, spent = Reply(), "gave_way", Usage(tokens, 0, 0)
        try:
            answer = await self._post(body)
            reply.read(message := parse_reply(answer.body))
            if not 200 <= answer.status < 300 or reply.has_failed or not message:
                spent = _NOTHING
                raise CallFailed(self._refusal(answer, body, 0 if job.image_url else tokens + limit))
            self._line.breaker.succeed()
            said = read_answer(message, self._route.api)
            spent = self._cost(reply.usage, tokens, said)
            self._line.habits.thinks |= said.has_thought
            if said.is_cut_off:
                raise CallFailed("mended" if said.has_thought and not had_thought else "cut_off")
            if not said.text:
                raise CallFailed("empty")
            outcome = "ok"
            return said.text
        except CallFailed as failure:
            outcome = failure.code
            raise
        finally:
            self._count(job, outcome, _NOTHING if outcome == "unreachable" else spent)

    def _cost(self, usage: Usage | None, tokens: int, said: Said) -> Usage:
        if not usage or not usage.input_tokens:  # a provider that counts nothing sends zeros
            return Usage(tokens, tokenizer_for(self.model).count(said.text), 0)
        return replace(usage, output_tokens=usage.output_tokens + said.unlisted_tokens)

    async def _post(self, body: Json) -> Answer:
        try:
            async with asyncio.timeout(self._traffic.settings.timeout):
                return await self._route.post(body)
        except TimeoutError:
            raise CallFailed("timeout") from None
        except httpx.HTTPError as error:
            raise CallFailed("timeout" if isinstance(error, httpx.ReadTimeout) else "unreachable") from None
        except ProxyError as error:
            if error.status == 401:  # for the operator's key, whose refusal is kept from clients
                return Answer(error.status, b"", None)
            raise CallFailed("timeout" if error.status == 504 else "unreachable") from None

    def _refusal(self, answer: Answer, sent: Json, size: int) -> str:
        status, line = answer.status, self._line
        if status == 429:
            self._traffic.pause(self._route).open("rate_limited", answer.retry_after or self._traffic.settings.pause)
            return "rate_limited"
        if status in (401, 402, 403):
            line.breaker.open("bad_key", LONGEST_SECONDS)
            return "bad_key"
        if overflow := read_overflow(status, answer.body):
            # If the stated window would hold our count, the model's tokenizer is the cause.
            bounds = overflow.window, int(_AFTER_OVERFLOW * size), line.habits.window
            line.habits.window = min(filter(None, bounds), default=None)
            return "too_long"
        if status in (400, 422) and line.habits.mend(sent, answer.body):
            return "mended"
        return "refused" if 300 <= status < 500 and status != 408 else "server_error"

    def _count(self, job: Job, outcome: str, spent: Usage) -> None:
        # One unreadable image says nothing about the model.
        if outcome in (*_PASSING, "timeout") or (outcome == "refused" and not job.image_url):
            self._line.breaker.fail(outcome, self._traffic.settings.pause)
        self._traffic.outcomes[outcome] += 1
        failure = None if outcome == "ok" else outcome
        self._note(self._activity(job.purpose, failure, 1, spent.input_tokens, spent.output_tokens))
        if job.on_spent:
            job.on_spent(spent.input_tokens + spent.output_tokens)
