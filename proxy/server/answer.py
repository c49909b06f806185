"""A provider's answer: its start is read before the client sees a byte, and the rest is relayed as it comes."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx

from proxy.errors import ProxyError
from proxy.exchange.report import Report
from proxy.http import Connection
from proxy.upstream.headers import response_headers
from proxy.wire.events import Framer, data_of, split_events
from proxy.wire.reply import StreamReader, is_opening, parse_reply

_DECODED = ("gzip", "deflate", "identity")
_MAX_HELD_BYTES = 4 << 20
_MAX_REPLY_BYTES = 512 << 20


class Answer:
    def __init__(self, response: httpx.Response, *, wants_stream: bool) -> None:
        self.response, self.status = response, response.status_code
        headers = response_headers(response)
        named = dict(headers)
        kind = named.get(b"content-type", b"").lower()
        self.is_stream = self.status == 200 and (b"event-stream" in kind or (wants_stream and b"json" not in kind))
        decodes = named.get(b"content-encoding", b"").decode("latin-1").lower() in _DECODED
        dropped = (b"content-length", b"content-encoding") if decodes else (b"content-length",)
        self._headers = [header for header in headers if header[0] not in dropped]
        self._chunks: AsyncIterator[bytes] = response.aiter_bytes() if decodes else response.aiter_raw()
        # Such a body ends in the same way whether it is whole or cut.
        self._ends_by_closing = not any(name in response.headers for name in ("content-length", "transfer-encoding"))
        self._held = bytearray()
        self._next: asyncio.Future[bytes | None] | None = None
        self.verdict = b""  # the whole body, or a stream's first telling event

    async def read_start(self, hold_seconds: float) -> None:
        if not 200 <= self.status < 600:
            raise ProxyError(502, "upstream_failed", f"The upstream answered with the invalid status {self.status}.")
        if self.is_stream:
            await self._hold(time.monotonic() + hold_seconds)
            return
        try:
            async for chunk in self._chunks:
                self._held += chunk
                if len(self._held) > _MAX_REPLY_BYTES:
                    raise ProxyError(502, "upstream_failed", "The upstream's reply is over 512 MB.")
        except httpx.TimeoutException as error:
            raise ProxyError(504, "upstream_timeout", "The upstream stalled in the middle of its reply.") from error
        except httpx.HTTPError as error:
            raise ProxyError(502, "upstream_failed", "The upstream broke off its reply.") from error
        self.verdict = bytes(self._held)

    async def relay(
        self, connection: Connection, report: Report, finished: Callable[[], Awaitable[None]], *, hides_usage: bool
    ) -> None:
        """`finished` is awaited before the client has the end of the reply, and so before its next request."""
        reply = report.reply
        if not self.is_stream:
            reply.read(parse_reply(self.verdict) if self.status == 200 else {})
            await finished()
            await connection.respond(self.status, self._headers + report.headers(), self.verdict)
            report.is_complete = not reply.has_failed and report.is_accepted
            return
        await connection.start(self.status, [*self._headers, (b"x-accel-buffering", b"no"), *report.headers()])
        reader = StreamReader(reply, hides_usage=hides_usage)
        try:
            async for chunk in self._remaining() if self._held or self._next else self._chunks:
                chunk = reader.feed(chunk)
                if report.first_output_seconds is None and reader.has_output:
                    report.first_output_seconds = time.perf_counter() - report.started
                if reply.has_ended and not report.is_complete:
                    await finished()
                    report.is_complete = not reply.has_failed
                if chunk:
                    await connection.write(chunk)
        except httpx.HTTPError:
            return  # with no final chunk the server drops the connection, so the client sees the cut
        rest = reader.rest()
        await finished()
        is_whole = reply.has_ended or reply.has_stopped
        report.is_complete = is_whole and not reply.has_failed
        await connection.write(rest, last=is_whole or reply.has_failed or not self._ends_by_closing)

    async def aclose(self) -> None:
        if self._next:
            self._next.cancel()
        await self.response.aclose()

    async def _hold(self, deadline: float) -> None:
        """Some providers answer 200 and report an overflow only after their opening events."""
        framer = Framer()
        while (left := deadline - time.monotonic()) > 0 and len(self._held) < _MAX_HELD_BYTES:
            # A task, because cancelling a read at the deadline would end the stream.
            self._next = asyncio.ensure_future(anext(self._chunks, None))
            await asyncio.wait([self._next], timeout=left)
            if not self._next.done() or self._next.exception():
                return
            chunk, self._next = self._next.result(), None
            self._held += chunk or b""
            events = split_events(framer.feed(chunk) if chunk is not None else framer.rest())
            self.verdict = next((data for data in map(data_of, events) if not is_opening(data)), b"")
            if self.verdict or chunk is None:
                return

    async def _remaining(self) -> AsyncIterator[bytes]:
        yield bytes(self._held)
        if self._next:
            yield await self._next or b""
        async for chunk in self._chunks:
            yield chunk
