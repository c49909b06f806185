"""The questions that discovery puts to the upstream. A failure is an answer, not an exception."""

import asyncio
import json
from dataclasses import dataclass, field
from urllib.parse import urlencode

import httpx

from proxy.errors import ProxyError
from proxy.upstream import listings
from proxy.upstream.client import Upstream, read_whole
from proxy.upstream.headers import Headers
from proxy.upstream.listings import LLAMA_CPP, LM_STUDIO, OLLAMA, Listing
from proxy.upstream.window import Window

ASK_SECONDS = 2.0
LOAD_SECONDS = 300.0
_MAX_REPLY_BYTES = 16 << 20
_NATIVE = {
    OLLAMA: ("/api/ps", listings.add_ollama),
    LLAMA_CPP: ("/props", listings.add_llama_cpp),
    LM_STUDIO: ("/api/v1/models", listings.add_lm_studio),
}


@dataclass(frozen=True)
class Reply:
    status: int = 0
    document: object = None
    problem: str | None = None
    """Why there was no reply."""

    @property
    def failed(self) -> bool:
        """Whether asking again may give more. A path that does not exist is a firm answer."""
        return self.status in (0, 401, 403, 408, 429) or (self.status >= 500 and self.status != 501)


@dataclass(frozen=True)
class Survey:
    """What one caller can see of the upstream."""

    listing: Listing = field(default_factory=Listing)
    status: int = 200
    problem: str | None = None
    failed: bool = False


async def list_models(upstream: Upstream, credentials: Headers, seconds: float, query: str = "") -> Reply:
    query = upstream.account.clean_query(query)
    if upstream.address.within("api.anthropic.com"):
        credentials, query = _for_anthropic(upstream.account.added_to(credentials)), "limit=1000"
    return await ask(upstream, upstream.address.url("/models", query), credentials, seconds)


async def survey(upstream: Upstream, credentials: Headers) -> Survey:
    address = upstream.address
    reply = await list_models(upstream, credentials, ASK_SECONDS)
    listing, failed = listings.read_models(reply.document), reply.failed
    if not failed:
        servers = _native_apis(listing, address.is_local and not address.is_azure)
        replies = await asyncio.gather(
            *(ask(upstream, address.native_url(_NATIVE[name][0]), credentials, ASK_SECONDS) for name in servers)
        )
        if not any(_NATIVE[name][1](listing, native.document) for name, native in zip(servers, replies, strict=True)):
            failed = bool(listing.server or listing.hint) and any(native.failed for native in replies)
    return Survey(listing, reply.status, reply.problem, failed)


async def load_in_ollama(upstream: Upstream, model: str, credentials: Headers) -> Window | None:
    """Ollama states a window only for a loaded model. A request without a prompt loads it."""
    address, listing = upstream.address, Listing()
    headers = [*credentials, (b"content-type", b"application/json")]
    body = json.dumps({"model": model}).encode()
    await ask(upstream, address.native_url("/api/generate"), headers, LOAD_SECONDS, body)
    running = await ask(upstream, address.native_url("/api/ps"), credentials, ASK_SECONDS)
    listings.add_ollama(listing, running.document)
    return listing.window(model)


async def ask_router(upstream: Upstream, model: str, credentials: Headers, *, load: bool) -> Window | None:
    """llama.cpp's router states one model's window at a time, and loads the model to do so unless told not to."""
    query = urlencode({"model": model} if load else {"model": model, "autoload": "false"})
    url = upstream.address.native_url("/props", query)
    return listings.read_props((await ask(upstream, url, credentials, LOAD_SECONDS if load else ASK_SECONDS)).document)


def _native_apis(listing: Listing, is_local: bool) -> list[str]:
    """A public host is asked about a server's own API only if its list looks like that server's."""
    if listing.router or any(listing.models.values()):
        return []
    if likely := listing.server or listing.hint:
        return [likely] if likely in _NATIVE else []
    return list(_NATIVE) if is_local else []


def _for_anthropic(credentials: Headers) -> Headers:
    """Its model list belongs to the native API, which wants a version and takes keys in a header of its own."""
    headers = dict(credentials)
    key = headers.get(b"authorization", b"").partition(b" ")[2]
    if key.startswith(b"sk-ant-api"):
        del headers[b"authorization"]
        headers.setdefault(b"x-api-key", key)
    return [*headers.items(), (b"anthropic-version", b"2023-06-01")]


async def ask(upstream: Upstream, url: str, headers: Headers, seconds: float, body: bytes = b"") -> Reply:
    try:
        async with asyncio.timeout(seconds):
            response = await upstream.ask("POST" if body else "GET", url, headers, body, seconds + 1)
            content = await read_whole(response, _MAX_REPLY_BYTES)
    except ProxyError as error:
        return Reply(problem=error.message)
    except TimeoutError:
        return Reply(problem=f"The upstream {upstream.address} did not answer within {seconds:g} s.")
    except httpx.HTTPError:
        return Reply(problem=f"The upstream {upstream.address} sent a broken reply.")
    try:
        return Reply(response.status_code, json.loads(content) if response.is_success else None)
    except ValueError, RecursionError:
        return Reply(response.status_code)
