"""The connection to the upstream."""

import asyncio
import re
import urllib.request
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import lru_cache

import aiohttp
import httpx

from proxy.errors import ProxyError, bad_request
from proxy.settings.address import Address
from proxy.upstream.account import Account
from proxy.upstream.causes import cause_of
from proxy.upstream.headers import USER_AGENT, Headers
from proxy.upstream.stalls import Transport

# Any other query may hold a key, so its URL is not kept.
_CACHEABLE_QUERY = re.compile(r"(api-version=[\w-]{1,32})?")
# A smaller body fits the socket's buffer, so writing it cannot stall.
_BUFFERED_BYTES = 32_768
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


class Upstream:
    """Calls the transport directly: an httpx client would add headers, a cookie jar and CPU time."""

    def __init__(
        self, address: Address, *, connect_timeout: float, read_timeout: float, account: Account | None = None
    ) -> None:
        self.address, self.account = address, account or Account()
        self._waits = {"connect": connect_timeout, "read": read_timeout}
        self._cached_url = lru_cache(maxsize=128)(self._url)
        self._proxy = _environment_proxy(address)
        # uvicorn and llama.cpp close idle connections after 5 s, and a request sent just then would be lost.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=4 if address.is_local else 30)
        self._transport = Transport(limits=limits, proxy=self._proxy)

    async def send(
        self, method: str, path: str, query: str, headers: Headers, content: bytes | AsyncIterator[bytes]
    ) -> httpx.Response:
        """Returns once the headers have arrived. The caller reads the body and closes the response."""
        url = self._cached_url(path, query) if _CACHEABLE_QUERY.fullmatch(query) else self._url(path, query)
        response = await self._send(method, url, headers, content, self._waits)
        if self.account.key:
            response.headers.pop("set-cookie", None)
        if error := self._not_for_clients(response):
            await response.aclose()
            raise error
        return response

    async def ask(self, method: str, url: str, headers: Headers, content: bytes, seconds: float) -> httpx.Response:
        """Like `send`, for the proxy's own questions: a URL made by `address`, and a read timeout of its own."""
        waits = {**self._waits, "read": seconds}
        return await self._send(method, httpx.URL(url), [*headers, USER_AGENT], content, waits)

    async def aclose(self) -> None:
        await self._transport.aclose()

    def _url(self, path: str, query: str) -> httpx.URL:
        try:
            return httpx.URL(self.address.url(path, self.account.clean_query(query)))
        except httpx.InvalidURL, UnicodeError:
            raise bad_request("The request's URL is too long or is not valid.") from None

    async def _send(
        self,
        method: str,
        url: httpx.URL,
        headers: Headers,
        content: bytes | AsyncIterator[bytes],
        waits: dict[str, float],
    ) -> httpx.Response:
        # aiohttp sets Host, and the length of a body that it has whole.
        whole = isinstance(content, bytes)
        sent = [
            (name, value if value.isascii() else _as_utf8(value))
            for name, value in self.account.added_to(headers)
            if name != b"host" and not (whole and name == b"content-length")
        ]
        if self.address.basic_auth and all(name.lower() != b"authorization" for name, _ in sent):
            sent.append((b"authorization", self.address.basic_auth))
        stream = httpx.ByteStream(content) if isinstance(content, bytes) else _Upload(content)
        request = httpx.Request(method, url, headers=sent, stream=stream, extensions={"timeout": waits})
        request.headers.encoding = "utf-8"
        if whole:
            request.read()
        try:
            if isinstance(content, bytes) and len(content) <= _BUFFERED_BYTES:
                return await self._transport.handle_async_request(request)
            # aiohttp's read timeout starts only once the upstream has taken the whole body.
            async with asyncio.timeout(waits["connect"] + waits["read"]) as deadline:
                if isinstance(stream, _Upload):
                    stream.on_chunk = lambda: deadline.reschedule(asyncio.get_running_loop().time() + waits["read"])
                return await self._transport.handle_async_request(request)
        except (httpx.TransportError, aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(stream, _Upload) and stream.failure:
                raise stream.failure from None
            # The libraries' messages can quote the URL, and with it a key.
            raise self._failure(error, waits) from None
        finally:
            if isinstance(stream, _Upload):
                stream.on_chunk = None

    def _not_for_clients(self, response: httpx.Response) -> ProxyError | None:
        is_garbled = _CONTROL.search(b"".join([value for _, value in response.headers.raw]))
        if (status := response.status_code) == 200 and not is_garbled:
            return None
        where = f"The upstream {self.address}"
        if is_garbled:
            return ProxyError(502, "upstream_failed", f"{where} sent a header that is not valid HTTP.")
        if not 200 <= status < 600:
            return ProxyError(502, "upstream_failed", f"{where} answered with the status {status}.")
        if self.account.hides_redirects and response.has_redirect_location:
            return ProxyError(502, "upstream_failed", f"{where} answered with a redirect ({status}). Check its URL.")
        if self.account.key and status == 401:
            # Its own words may quote the key, and would read as if the caller's were wrong.
            return ProxyError(401, "upstream_key_refused", f"{where} refused the key in contextfold's settings.")
        return None

    def _failure(self, error: Exception, waits: dict[str, float]) -> ProxyError:
        if isinstance(error, httpx.ReadTimeout | TimeoutError):
            message = f"The upstream {self.address} sent no reply within {waits['read']:g} s."
            return ProxyError(504, "upstream_timeout", message + " If the model needs longer, raise timeouts.read.")
        route = f" through the proxy {self._proxy.url.host}" if self._proxy else ""
        cause = cause_of(error, waits["connect"])
        return ProxyError(502, "upstream_unreachable", f"Cannot reach the upstream {self.address}{route}: {cause}.")


async def read_whole(response: httpx.Response, limit: int) -> bytes:
    """Closes the response. A body over the limit reads as empty."""
    content = bytearray()
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > limit:
                return b""
    return bytes(content)


class _Upload(httpx.AsyncByteStream):
    """Remembers a failure of the body's source, which is not the upstream's fault."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self.failure: Exception | None = None
        self.on_chunk: Callable[[], None] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._chunks:
                if self.on_chunk:
                    self.on_chunk()
                yield chunk
        except Exception as error:
            self.failure = error
            raise


def _as_utf8(value: bytes) -> bytes:
    """aiohttp writes headers only as UTF-8, so other bytes are taken as Latin-1."""
    try:
        value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1").encode()
    return value


def _environment_proxy(address: Address) -> httpx.Proxy | None:
    if address.is_local:
        return None
    proxies = urllib.request.getproxies()
    url = proxies.get(address.scheme) or proxies.get("all")
    if not url or urllib.request.proxy_bypass(address.origin.partition("://")[2]):
        return None
    if "://" not in url:
        url = "http://" + url
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(
            f"Only HTTP proxies are supported. Set {address.scheme.upper()}_PROXY to one, "
            f"or add {address.host} to NO_PROXY."
        )
    return httpx.Proxy(url)
