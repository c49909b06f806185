"""Everything else under /v1 goes upstream and back untouched, uploads included."""

import asyncio
from collections.abc import AsyncIterator

import httpx

from proxy.http import Connection
from proxy.providers.registry import Provider
from proxy.upstream.headers import response_headers


async def pass_through(connection: Connection, provider: Provider, path: str, body: bytes | None) -> int:
    """Returns the upstream's status, or 0 if the client left first. `body` is given if it has been read."""
    headers = provider.headers(connection.scope["headers"])
    streams = body is None and connection.has_body
    if length := connection.headers.get(b"content-length"):
        headers.append((b"content-length", length))
    body_read, status = asyncio.Event(), 0

    async def upload() -> AsyncIterator[bytes]:
        async for chunk in connection.chunks():
            yield chunk
        body_read.set()

    async def relay() -> None:
        nonlocal status
        method, content = connection.scope["method"], upload() if streams else body or b""
        response = await provider.upstream.send(method, path, connection.query, headers, content)
        try:
            await connection.start(status := response.status_code, response_headers(response))
            async for chunk in response.aiter_raw():
                await connection.write(chunk)
            await connection.write(b"", last=True)
        except httpx.HTTPError:
            pass  # with no final chunk the server drops the connection, so the client sees the cut
        finally:
            await response.aclose()

    await connection.while_connected(relay(), body_read if streams else None)
    return status
