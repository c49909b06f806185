"""Ends the read of a body whose chunk framing is broken."""

import asyncio

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

_LOOK_SECONDS = 0.5


class Transport(AiohttpTransport):
    """aiohttp closes such a connection and stops its read timer, but never wakes the body's reader."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await super().handle_async_request(request)
        inner: aiohttp.ClientResponse = response.stream._aiohttp_response  # type: ignore[union-attr]
        if inner.connection:  # None once the body has come, or the response is closed
            asyncio.get_running_loop().call_later(_LOOK_SECONDS, _look, inner)
        return response


def _look(response: aiohttp.ClientResponse) -> None:
    if not response.connection or response.content.exception():
        return
    if (protocol := response.connection.protocol) is not None and protocol.exception():
        response.content.set_exception(aiohttp.ClientPayloadError("The body's framing is broken."))
    else:
        asyncio.get_running_loop().call_later(_LOOK_SECONDS, _look, response)
