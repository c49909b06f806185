"""Turns a request into the bytes that go upstream, and into other bytes if the provider refuses those."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial

from proxy.exchange.exchange import Exchange
from proxy.folding.aids import Aids
from proxy.folding.capacities import Sizing
from proxy.folding.folder import Action, Decision, unchanged
from proxy.server.intake import Incoming
from proxy.server.sampling import sample_of
from proxy.server.services import Services
from proxy.store.facts import ModelKey
from proxy.upstream.dialect import binds_thinking, cache_marker
from proxy.upstream.overflow import is_stale_thinking, read_overflow
from proxy.wire.body import serialise
from proxy.wire.chat import CHAT
from proxy.wire.rewrite import rewrite
from proxy.wire.tools import has_hosted_tools

# A smaller request fits any window, so it waits neither for a model to load nor for a stream's first output.
_SMALL_TOKENS = 400


@dataclass(frozen=True)
class Outgoing:
    decision: Decision
    body: bytes | None = None  # None: the client's own bytes
    hides_usage: bool = False


class Preparation:
    _sizing: Sizing

    def __init__(self, services: Services, incoming: Incoming, exchange: Exchange) -> None:
        self._services, self._incoming, self._exchange = services, incoming, exchange
        self._rule = services.rule_for(exchange.request.model)
        self.is_excluded = bool(self._rule.excluded)
        self._may_fold = not self.is_excluded and not incoming.has_unseen_history
        self.may_overflow = self._may_fold and exchange.request.tokens > _SMALL_TOKENS
        self._strips_thinking = binds_thinking(exchange.request.model)  # from before a fold
        self._drops_thinking = False  # all of it

    async def first(self) -> Outgoing:
        await self._size_up()
        return await self._prepare()

    async def after_refusal(self, sent: Outgoing, status: int, verdict: bytes) -> Outgoing | None:
        """What to send instead, if the provider refused for a reason that we can mend."""
        decision, services = sent.decision, self._services
        if self.is_excluded or not verdict:
            return None
        if self._may_fold and (overflow := read_overflow(status, verdict)):
            size, reply = decision.breakdown, decision.request.reply_limit or 0
            learn = services.capacities.after_overflow
            self._sizing = learn(self._sizing, overflow, size.total, reply, partial=size.partial)
        elif not self._drops_thinking and is_stale_thinking(status, verdict):
            # Memories change a prompt too, when they move or are deleted, and leave no fold to go by.
            self._drops_thinking = self._strips_thinking or not decision.layout.fold
            self._strips_thinking = True
        elif not services.images.learn_from_refusal(self._exchange, status, verdict):
            return None
        again = await self._prepare()
        return again if again.body != sent.body else None

    def learn_from_usage(self) -> None:
        report, truncates = self._exchange.report, self._exchange.provider.discovery.truncates
        if (usage := report.reply.usage) and not self._incoming.has_unseen_history:
            size, learn = report.breakdown, self._services.capacities.after_usage
            hosts = has_hosted_tools(self._exchange.request.body)
            learn(
                self._sizing,
                size.total,
                usage.input_tokens,
                partial=size.partial,
                may_truncate=truncates,
                may_add=hosts,
            )

    async def _size_up(self) -> None:
        exchange, capacities = self._exchange, self._services.capacities
        request, provider, tenant = exchange.request, exchange.provider, exchange.caller.tenant
        exchange.report.waiting_for = "window"
        found = await provider.discovery.find(request.model, tenant, exchange.headers, big=self.may_overflow)
        key = ModelKey(tenant, str(provider.upstream.address), ascii(request.model))
        sizing = await capacities.size_up(key, exchange.scope.conversation, self._rule.window, found)
        near_limit = self.may_overflow and sizing.window and request.tokens > sizing.window.tokens / 3
        if near_limit and provider.discovery.truncates and not sizing.is_measured:
            sample = await asyncio.to_thread(sample_of, request)
            reported = await self._services.calls.count(exchange, sample)
            estimate = request.meter.tokenizer.count(sample)
            sizing = capacities.after_usage(sizing, estimate, reported, partial=False, may_truncate=True)
        self._sizing = sizing

    async def _prepare(self) -> Outgoing:
        exchange, report = self._exchange, self._exchange.report
        exchange.capacity, report.window = self._sizing.capacity, self._sizing.window
        exchange.writes.clear()
        if not self.is_excluded:
            report.waiting_for = "image"
            exchange.request = await self._services.images.prepare(exchange, self._incoming.request)
        report.waiting_for, began = "fold", time.perf_counter()
        outgoing = await self._outgoing()
        decision = exchange.decision = outgoing.decision
        report.action, report.breakdown, report.adjusted = decision.action, decision.breakdown, decision.adjusted
        report.images, report.waiting_for = self._services.images.outcome(exchange), "model"
        report.planning_seconds += time.perf_counter() - began
        if decision.refusal:
            raise decision.refusal
        exchange.writes += filter(None, [decision.write])
        return outgoing

    async def _outgoing(self) -> Outgoing:
        services, exchange = self._services, self._exchange
        if self.is_excluded:
            return Outgoing(unchanged(exchange.request, Action.EXCLUDED))
        capacity = exchange.capacity if self._may_fold else None
        sources = [source for part in (services.memory, services.images) if (source := part.source(exchange))]
        if not sources and services.folder.fits(exchange.request, capacity):
            return self._written(unchanged(exchange.request))
        aids = Aids(
            self._strips_thinking,
            partial(services.summaries.ready, exchange),
            sources,
            services.passages.models(exchange),
        )
        decide = partial(services.folder.decide, exchange.request, exchange.scope, capacity, aids)
        return await asyncio.to_thread(lambda: self._written(decide()))

    def _written(self, decision: Decision) -> Outgoing:
        exchange, request, chain = self._exchange, decision.request, self._incoming.chain
        if decision.refusal:
            return Outgoing(decision)
        if request.entries is not self._incoming.request.entries:
            decision = replace(decision, action=Action.COMPACTED)
        is_changed = (
            decision.action is not Action.PASSTHROUGH or self._drops_thinking or bool(chain and chain.rewritten)
        )
        options = request.body.get("stream_options") or {}
        is_narrated = exchange.client.is_open_webui and self._services.settings.openwebui.enabled
        asks_usage = (
            (is_changed or is_narrated)
            and request.api is CHAT
            and bool(request.body.get("stream"))
            and exchange.provider.discovery.takes_usage_option
            and isinstance(options, dict)
            and not options.get("include_usage")
        )
        if not is_changed and not asks_usage:
            return Outgoing(decision)
        marker = cache_marker(exchange.provider.upstream.address, request.model)
        body = rewrite(request, decision.layout, marker, drops_thinking=self._drops_thinking)
        if chain:
            del body["previous_response_id"]
        if asks_usage:
            body["stream_options"] = options | {"include_usage": True}
        return Outgoing(decision, serialise(body), hides_usage=asks_usage and not is_narrated)
