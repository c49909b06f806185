"""Everything else under /v1 goes upstream and back untouched, uploads included."""

import asyncio
from collections.abc import AsyncIterator

import httpx

from proxy.http import Connection
from proxy.upstream.client import Upstream
from proxy.upstream.headers import request_headers, response_headers


async def pass_through(connection: Connection, upstream: Upstream, path: str) -> int:
    """Returns the upstream's status, or 0 if the client left first."""
    headers = request_headers(connection.scope["headers"])
    length = connection.headers.get(b"content-length")
    has_body = length not in (None, b"0") or b"transfer-encoding" in connection.headers
    if length:
        headers.append((b"content-length", length))
    body_read, status = asyncio.Event(), 0

    async def upload() -> AsyncIterator[bytes]:
        async for chunk in connection.chunks():
            yield chunk
        body_read.set()

    async def relay() -> None:
        nonlocal status
        method = connection.scope["method"]
        response = await upstream.send(method, path, connection.query, headers, upload() if has_body else b"")
        try:
            await connection.start(status := response.status_code, response_headers(response))
            async for chunk in response.aiter_raw():
                await connection.write(chunk)
            await connection.write(b"", last=True)
        except httpx.HTTPError:
            pass  # with no final chunk the server drops the connection, so the client sees the cut
        finally:
            await response.aclose()

    await connection.while_connected(relay(), body_read if has_body else None)
    return status
