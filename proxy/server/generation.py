"""One Chat Completions or Responses request: size it up, fold it if need be, forward it, and learn."""

import asyncio
import logging
import time
from dataclasses import dataclass

from proxy.errors import ProxyError
from proxy.folding.capacities import Sizing
from proxy.folding.folder import Action, Decision, unchanged
from proxy.server.answer import Answer
from proxy.server.http import Connection
from proxy.server.intake import Incoming, record_chain, take_in
from proxy.server.report import Report
from proxy.server.sampling import count_upstream, sample_of
from proxy.server.services import Services
from proxy.store.facts import ModelKey
from proxy.upstream.dialect import binds_thinking, cache_marker
from proxy.upstream.headers import request_headers
from proxy.upstream.overflow import is_stale_thinking, read_overflow
from proxy.wire.api import Api
from proxy.wire.body import serialise
from proxy.wire.chat import CHAT
from proxy.wire.rewrite import rewrite

log = logging.getLogger(__name__)

# A smaller request fits any window, so it waits neither for a model to load nor for a stream's first output.
_SMALL_TOKENS = 400
_DESCRIBE_THE_BODY = (b"content-encoding", b"content-md5", b"content-digest", b"digest", b"idempotency-key")


@dataclass(frozen=True)
class Outgoing:
    decision: Decision
    body: bytes | None = None  # None: the client's own bytes
    hides_usage: bool = False


async def generate(connection: Connection, services: Services, api: Api) -> None:
    report = Report()

    async def serve(raw: bytes) -> None:
        report.started = time.perf_counter()
        await Generation(connection, services, await take_in(connection, services, api, raw), report).run()

    try:
        await connection.while_connected(serve(await connection.body(services.settings.limits.body_mb << 20)))
    except ProxyError as error:
        report.status = error.status
        await connection.refuse(error, report.headers())
    finally:
        sent, elapsed = report.breakdown.total, 1000 * (time.perf_counter() - report.started)
        line = "%s %s %d %s tokens=%d/%d %.0fms"
        log.info(line, report.request_id, api.name, report.status, report.action, sent, report.original, elapsed)


class Generation:
    _sizing: Sizing

    def __init__(self, connection: Connection, services: Services, incoming: Incoming, report: Report) -> None:
        self._connection, self._services, self._incoming, self._report = connection, services, incoming, report
        self._request = request = incoming.request
        self._rule = services.rule_for(request.model)
        self._may_fold = not self._rule.excluded and not incoming.has_unseen_history
        self._strips_thinking = binds_thinking(request.model)
        sent = request_headers(connection.scope["headers"])
        self._headers = [*(h for h in sent if h[0] != b"accept-encoding"), (b"accept-encoding", b"identity")]
        report.conversation, report.original = incoming.scope.conversation, request.tokens
        report.has_unseen_history = incoming.has_unseen_history

    async def run(self) -> None:
        report = self._report
        report.planning_seconds = time.perf_counter() - report.started
        await self._size_up()
        outgoing = await self._prepare()
        for retries_left in range(self._services.settings.limits.overflow_retries, -1, -1):
            answer = await self._send(outgoing)
            try:
                await answer.read_start(self._hold_seconds())
                if retries_left and (again := await self._after_refusal(answer, outgoing)):
                    outgoing = again
                    continue
                await self._relay(answer, outgoing)
                return
            finally:
                await answer.aclose()

    async def _size_up(self) -> None:
        services, request, tenant = self._services, self._request, self._incoming.caller.tenant
        is_big = self._may_fold and request.tokens > _SMALL_TOKENS
        found = await services.discovery.find(request.model, tenant, self._headers, big=is_big)
        key = ModelKey(tenant, services.upstream.address.origin, ascii(request.model))
        sizing = await services.capacities.size_up(key, self._incoming.scope.conversation, self._rule.window, found)
        near_limit = is_big and sizing.window and request.tokens > sizing.window.tokens / 3
        if near_limit and services.discovery.truncates and not sizing.is_measured:
            sample = await asyncio.to_thread(sample_of, request)
            reported = await count_upstream(services.upstream, request.model, sample, self._headers)
            estimate = request.meter.tokenizer.count(sample)
            sizing = services.capacities.after_usage(sizing, estimate, reported, partial=False, may_truncate=True)
        self._sizing = sizing

    async def _prepare(self) -> Outgoing:
        report, capacity, chain = self._report, self._sizing.capacity, self._incoming.chain
        began = time.perf_counter()
        if self._may_fold and capacity and not self._services.folder.fits(self._request, capacity):
            outgoing = await asyncio.to_thread(self._folded)
            self._services.keep(self._incoming.scope)
        elif self._rule.excluded:
            outgoing = Outgoing(unchanged(self._request, Action.EXCLUDED))
        else:
            decision = unchanged(self._request)
            outgoing = self._written(decision) if chain and chain.rewritten else Outgoing(decision)
        decision = outgoing.decision
        report.action, report.breakdown, report.adjusted = decision.action, decision.breakdown, decision.adjusted
        report.window = self._sizing.window
        report.planning_seconds += time.perf_counter() - began
        if decision.refusal:
            raise decision.refusal
        return outgoing

    def _folded(self) -> Outgoing:
        assert self._sizing.capacity
        folder, scope = self._services.folder, self._incoming.scope
        decision = folder.fold(self._request, scope, self._sizing.capacity, self._strips_thinking)
        return self._written(decision) if decision.action is Action.COMPACTED else Outgoing(decision)

    def _written(self, decision: Decision) -> Outgoing:
        services, request = self._services, decision.request
        body = rewrite(request, decision.layout, cache_marker(services.upstream.address, request.model))
        if self._incoming.chain:
            del body["previous_response_id"]
        options = body.get("stream_options") or {}
        asks = request.api is CHAT and bool(body.get("stream")) and services.discovery.takes_usage_option
        if asks := asks and isinstance(options, dict) and not options.get("include_usage"):
            body["stream_options"] = options | {"include_usage": True}
        return Outgoing(decision, serialise(body), hides_usage=asks)

    async def _send(self, outgoing: Outgoing) -> Answer:
        headers, body = self._headers, outgoing.body
        if body is not None:
            headers = [header for header in headers if header[0] not in _DESCRIBE_THE_BODY]
        path, query = self._request.api.path, self._connection.query
        response = await self._services.upstream.send("POST", path, query, headers, body or self._incoming.raw)
        return Answer(response, wants_stream=bool(self._request.body.get("stream")))

    def _hold_seconds(self) -> float:
        may_overflow = self._may_fold and self._request.tokens > _SMALL_TOKENS
        return self._services.settings.timeouts.first_output if may_overflow else 0

    async def _after_refusal(self, answer: Answer, outgoing: Outgoing) -> Outgoing | None:
        """What to send instead, if the provider refused for a reason that we can mend."""
        decision = outgoing.decision
        if not self._may_fold or not answer.verdict:
            return None
        if decision.layout.fold and not self._strips_thinking and is_stale_thinking(answer.status, answer.verdict):
            self._strips_thinking = True
        elif overflow := read_overflow(answer.status, answer.verdict):
            sent, reply = decision.breakdown, decision.request.reply_limit or 0
            learn = self._services.capacities.after_overflow
            self._sizing = learn(self._sizing, overflow, sent.total, reply, partial=sent.partial)
        else:
            return None
        again = await self._prepare()
        return again if again.body != outgoing.body else None

    async def _relay(self, answer: Answer, outgoing: Outgoing) -> None:
        services, report = self._services, self._report

        def finished() -> None:
            if (usage := report.reply.usage) and not self._incoming.has_unseen_history:
                sent, truncates = report.breakdown, services.discovery.truncates
                learn = services.capacities.after_usage
                learn(self._sizing, sent.total, usage.input_tokens, partial=sent.partial, may_truncate=truncates)
            if report.reply.response and not self._rule.excluded:
                record_chain(services, self._incoming, report.reply.response, rewritten=outgoing.body is not None)

        report.status = answer.status
        await answer.relay(
            self._connection, report.headers(), report.reply, hides_usage=outgoing.hides_usage, finished=finished
        )
