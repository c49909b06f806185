"""Plain ASGI, for the routes on which every microsecond and every chunk counts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass
from functools import cached_property

from starlette.requests import Request, empty_send
from starlette.types import Receive, Scope, Send

from proxy.errors import ProxyError
from proxy.upstream.headers import Headers
from proxy.wire.body import serialise, too_large

JSON_TYPE = (b"content-type", b"application/json")


class ClientGone(Exception):
    pass


@dataclass
class Connection:
    scope: Scope
    receive: Receive
    send: Send
    started: bool = False

    @classmethod
    def of(cls, request: Request) -> Connection:
        """For FastAPI routes, which read the request through it and answer by their own means."""
        return cls(request.scope, request.receive, empty_send)

    @cached_property
    def headers(self) -> dict[bytes, bytes]:
        return dict(self.scope["headers"])

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1").strip()

    @property
    def query(self) -> str:
        return bytes(self.scope["query_string"]).decode("latin-1")

    @property
    def has_body(self) -> bool:
        return self.headers.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in self.headers

    async def chunks(self) -> AsyncIterator[bytes]:
        more = True
        while more:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise ClientGone
            more = message.get("more_body", False)
            yield message.get("body", b"")

    async def body(self, limit: int) -> bytes:
        if int(self.header(b"content-length") or 0) > limit:
            raise too_large(limit)
        chunks, size = [], 0
        async for chunk in self.chunks():
            if (size := size + len(chunk)) > limit:
                raise too_large(limit)
            chunks.append(chunk)
        return b"".join(chunks)

    async def start(self, status: int, headers: Headers) -> None:
        self.started = True
        await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes, *, last: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": data, "more_body": not last})

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.write(body, last=True)

    async def refuse(self, error: ProxyError, headers: Headers | None = None) -> None:
        await self.respond(error.status, [JSON_TYPE, *(headers or ())], serialise(error.body()))

    async def while_connected(self, work: Awaitable[None], body_read: asyncio.Event | None = None) -> None:
        """Runs `work`, and cancels it if the client hangs up."""
        task, hung_up = asyncio.current_task(), False
        assert task

        async def watch() -> None:
            nonlocal hung_up
            if body_read:
                await body_read.wait()
            while (await self.receive())["type"] != "http.disconnect":
                pass
            hung_up = True
            task.cancel()

        watcher = asyncio.create_task(watch())
        try:
            await work
        except asyncio.CancelledError:
            if not hung_up or task.uncancel():
                raise
        finally:
            watcher.cancel()
