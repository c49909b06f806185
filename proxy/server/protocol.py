"""uvicorn's HTTP, with limits on what one client can hold. It has none of its own once a request has begun."""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 1 << 20
# Java's client offers HTTP/2 with its first request, and httptools drops the body of any request for an upgrade.
_HTTP2_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.I)


class PatientProtocol(HttpToolsProtocol):
    """Drops a client that for `patience` seconds neither sends what it owes nor takes what it is sent."""

    def __init__(self, *args: Any, patience: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._interval = patience / 4
        self._received = self._drains = self._head_bytes = self._still = 0
        self._is_in_body = False
        self._last_seen = (0, 0, 0)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._interval, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        if not self._is_in_body:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("The request's URL and headers are over 1 MB.")
                return
            data = _without_offer(bytes(data))
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._is_in_body, self._head_bytes = True, 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._is_in_body = False
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def _look(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        owes = not self.flow.read_paused and (self._is_in_body or not self.cycle or self.cycle.response_complete)
        seen = (self._received, self._drains, unsent)
        self._still = self._still + 1 if (unsent or owes) and seen == self._last_seen else 0
        self._last_seen = seen
        if self._still >= 4:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self._interval, self._look)


def _without_offer(data: bytes) -> bytes:
    if b"h2c" not in data:
        return data
    head, end, body = data.partition(b"\r\n\r\n")
    return _HTTP2_OFFER.sub(b"", head + end) + body
