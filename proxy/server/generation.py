"""One Chat Completions or Responses request, from its first byte to the work that follows its reply."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future

from proxy.access.clients import client_of
from proxy.errors import ProxyError
from proxy.exchange.exchange import Exchange
from proxy.exchange.report import Report
from proxy.http import Connection
from proxy.openwebui.narration import narrated
from proxy.server.answer import Answer
from proxy.server.intake import Incoming, record_chain, take_in
from proxy.server.preparation import Outgoing, Preparation
from proxy.server.services import Services
from proxy.wire.api import Api

log = logging.getLogger(__name__)

_DESCRIBE_THE_BODY = (b"content-encoding", b"content-md5", b"content-digest", b"digest", b"idempotency-key")
# How long the end of a reply waits for its writes, which another replica may need for the next turn.
_WRITE_SECONDS = 1.0


class Generation:
    _incoming: Incoming
    _preparation: Preparation

    def __init__(self, connection: Connection, services: Services, api: Api) -> None:
        self._connection, self._services, self._api = connection, services, api
        self.report = Report()
        self.sent = b""  # the body that last went upstream
        self._exchange: Exchange | None = None
        self._last_write: Future[object] | None = None

    async def run(self) -> None:
        connection, report = self._connection, self.report
        try:
            raw = await connection.body(self._services.settings.limits.body_mb << 20)
            await connection.while_connected(self._serve(raw))
        except ProxyError as error:
            await self._refuse(error)
        finally:
            report.total_seconds = time.perf_counter() - report.started
            self._afterwards()

    async def _serve(self, raw: bytes) -> None:
        connection, services, report = self._connection, self._services, self.report
        report.started = time.perf_counter()
        with services.lull:
            incoming = self._incoming = await take_in(connection, services, self._api, raw)
        exchange = self._exchange = self._open_exchange(incoming)
        self._preparation = Preparation(services, incoming, exchange)
        report.conversation, report.original = incoming.scope.conversation, incoming.request.tokens
        report.has_unseen_history = incoming.has_unseen_history
        report.planning_seconds = time.perf_counter() - report.started
        narration = narrated(connection, exchange, services.usage, services.settings.openwebui)
        async with narration if exchange.client.may_be_open_webui else contextlib.nullcontext():
            try:
                await self._forward(exchange)
            except ProxyError as error:
                await self._refuse(error)

    def _open_exchange(self, incoming: Incoming) -> Exchange:
        connection, request, caller = self._connection, incoming.request, incoming.caller
        provider = self._services.providers.for_model(request.model)
        headers = [h for h in provider.headers(connection.scope["headers"]) if h[0] != b"accept-encoding"]
        headers.append((b"accept-encoding", b"identity"))
        client = client_of(connection, request)
        return Exchange(request, caller, client, incoming.scope, provider, headers, connection.query, self.report)

    async def _forward(self, exchange: Exchange) -> None:
        preparation, settings = self._preparation, self._services.settings
        with self._services.lull:
            outgoing = await preparation.first()
        async with self._services.calls.foreground(exchange):
            for retries_left in range(settings.limits.overflow_retries, -1, -1):
                answer = await self._send(exchange, outgoing)
                try:
                    await answer.read_start(settings.timeouts.first_output if preparation.may_overflow else 0)
                    again = retries_left and await preparation.after_refusal(outgoing, answer.status, answer.verdict)
                    if not again:
                        await self._relay(exchange, answer, outgoing)
                        return
                    outgoing = again
                finally:
                    await answer.aclose()

    async def _send(self, exchange: Exchange, outgoing: Outgoing) -> Answer:
        headers, body = exchange.headers, outgoing.body or self._incoming.raw
        if outgoing.body:
            headers = [header for header in headers if header[0] not in _DESCRIBE_THE_BODY]
        self.sent = body
        response = await exchange.provider.upstream.send("POST", self._api.path, exchange.query, headers, body)
        return Answer(response, wants_stream=bool(exchange.request.body.get("stream")))

    async def _relay(self, exchange: Exchange, answer: Answer, outgoing: Outgoing) -> None:
        report, is_finished = self.report, False

        async def finished() -> None:
            nonlocal is_finished
            if is_finished:
                return
            is_finished = True
            self._preparation.learn_from_usage()
            if (response := report.reply.response) and not self._preparation.is_excluded:
                self._write(record_chain(self._services, self._incoming, response, rewritten=bool(outgoing.body)))
            if self._last_write:
                await asyncio.wait([asyncio.wrap_future(self._last_write)], timeout=_WRITE_SECONDS)

        report.status, report.is_accepted = answer.status, 200 <= answer.status < 300
        if report.is_accepted and not self._preparation.is_excluded:
            self._services.retention.keep(exchange.scope, is_temporary=exchange.client.is_temporary)
            for write in exchange.writes:
                self._write(write)
        await answer.relay(self._connection, report, finished, hides_usage=outgoing.hides_usage)

    def _write(self, write: Callable[[], object] | None) -> None:
        if write:
            self._last_write = self._services.writer.submit(write)

    async def _refuse(self, error: ProxyError) -> None:
        self.report.status = error.status
        await self._connection.refuse(error, self.report.headers())

    def _afterwards(self) -> None:
        services, report, exchange = self._services, self.report, self._exchange
        line, numbers = "%s %s %d %s tokens=%d/%d %.0fms", (report.breakdown.total, report.original)
        log.info(
            line, report.request_id, self._api.name, report.status, report.action, *numbers, 1e3 * report.total_seconds
        )
        services.usage.record(report, exchange)
        if exchange and report.is_accepted and not self._preparation.is_excluded:
            for feature in (services.passages, services.summaries, services.images, services.memory):
                feature.after(exchange)
