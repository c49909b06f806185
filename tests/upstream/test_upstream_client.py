import asyncio
import gzip
import socket
from contextlib import aclosing, asynccontextmanager

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from proxy.errors import ProxyError
from proxy.settings.address import Address
from proxy.upstream.client import Upstream
from proxy.upstream.headers import request_headers, response_headers


def upstream_at(url, read_timeout=10):
    return Upstream(Address.parse(url), connect_timeout=5, read_timeout=read_timeout)


@asynccontextmanager
async def serving(handler, url="127.0.0.1:{}", read_timeout=10):
    async with RawTestServer(handler) as server, aclosing(upstream_at(url.format(server.port), read_timeout)) as up:
        yield up


async def echo(request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    seen = {"target": request.raw_path, "headers": headers, "body": await request.text()}
    return web.json_response(seen, headers={"Set-Cookie": "session=1"})


async def exchange(upstream, headers=(), content=b"{}", method="POST"):
    response = await upstream.send(method, "/files/a%2Fb", "x=%20", list(headers), content)
    await response.aread()
    return response.json()


async def chunks():
    yield b"ab"
    yield b"cd"


def test_only_host_and_length_are_added():
    async def run():
        async with serving(echo, "localhost:{}") as upstream:
            for _ in range(2):
                seen = await exchange(upstream, [(b"x-a", b"1"), (b"content-length", b"99")])
                assert seen["headers"] == {
                    "host": f"localhost:{upstream.address.port}",
                    "x-a": "1",
                    "content-length": "2",
                }
                assert (seen["target"], seen["body"]) == ("/v1/files/a%2Fb?x=%20", "{}")
            assert list((await exchange(upstream, content=b"", method="GET"))["headers"]) == ["host"]

    asyncio.run(run())


def test_streamed_uploads():
    async def refused():
        yield b"ab"
        raise ProxyError(413, "too_large", "Too large.")

    async def run():
        async with serving(echo) as upstream:
            sized = await exchange(upstream, [(b"content-length", b"4")], chunks())
            assert (sized["body"], sorted(sized["headers"])) == ("abcd", ["content-length", "host"])
            unsized = await exchange(upstream, [], chunks())
            assert (unsized["body"], unsized["headers"]["transfer-encoding"]) == ("abcd", "chunked")
            with pytest.raises(ProxyError, match="Too large"):
                await exchange(upstream, [], refused())

    asyncio.run(run())


def test_userinfo_and_non_ascii_headers():
    async def run():
        async with serving(echo, "me:p%40ss@127.0.0.1:{}") as upstream:
            seen = (await exchange(upstream, [(b"x-a", "é日".encode()), (b"x-b", b"\xe9")]))["headers"]
            assert (seen["authorization"], seen["x-a"], seen["x-b"]) == ("Basic bWU6cEBzcw==", "é日", "é")
            seen = (await exchange(upstream, [(b"authorization", b"Bearer k")]))["headers"]
            assert seen["authorization"] == "Bearer k"

    asyncio.run(run())


def test_replies_are_not_followed_or_decoded():
    packed = gzip.compress(b"moved")

    async def redirect(request):
        return web.Response(status=307, body=packed, headers={"Location": "/x", "Content-Encoding": "gzip"})

    async def run():
        async with serving(redirect) as upstream:
            response = await upstream.send("GET", "/models", "", [], b"")
            assert (response.status_code, b"".join([c async for c in response.aiter_raw()])) == (307, packed)

    asyncio.run(run())


def test_more_than_a_hundred_requests_at_once():
    async def run():
        everyone = asyncio.Barrier(120)

        async def wait(request):
            await everyone.wait()
            return web.json_response({})

        async with serving(wait) as upstream, asyncio.timeout(30):
            await asyncio.gather(*(exchange(upstream) for _ in range(120)))

    asyncio.run(run())


def test_failures_name_the_cause_and_no_key():
    async def stall(request):
        await asyncio.sleep(1)
        return web.Response()

    async def hang_up(request):
        request.transport.close()
        return web.Response()

    async def check(connection, status, cause):
        async with connection as upstream:
            with pytest.raises(ProxyError, match=cause) as caught:
                await exchange(upstream, [(b"authorization", b"Bearer secret")])
        assert caught.value.status == status
        assert "127.0.0.1" in caught.value.message
        assert "secret" not in caught.value.message

    async def run():
        url = "me:secret@127.0.0.1:{}?key=secret"
        await check(serving(stall, url, read_timeout=0.05), 504, "no reply within")
        await check(serving(hang_up, url), 502, "closed the connection")
        await check(serving(echo, "https://" + url), 502, "TLS")
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            await check(aclosing(upstream_at(url.format(unused.getsockname()[1]))), 502, "refused")

    asyncio.run(run())


def test_the_environments_proxy_serves_public_hosts_only(monkeypatch):
    async def run():
        async with RawTestServer(echo) as server:
            monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.port}")
            monkeypatch.setenv("no_proxy", "direct.example")
            assert upstream_at("http://api.direct.example")._proxy is None
            assert upstream_at("http://ollama")._proxy is None
            async with aclosing(upstream_at("http://api.example")) as upstream:
                assert upstream._proxy is not None
                assert (await exchange(upstream))["headers"]["host"] == "api.example"

    asyncio.run(run())


def test_request_headers():
    kept = [(b"authorization", b"Bearer k"), (b"x-a", b"1"), (b"x-a", b"2")]
    dropped = [b"host", b"content-length", b"expect", b"te", b"x-hop", b"x-context-user", b"x-openwebui-user-id"]
    sent = [*kept, *((name, b"1") for name in dropped), (b"connection", b"close, X-Hop")]
    assert request_headers([*sent, (b"cookie", b"contextfold_key=1")]) == kept
    assert request_headers([(b"cookie", b"a=1; contextfold=2"), (b"cookie", b"b=3")]) == [(b"cookie", b"a=1; b=3")]


def test_response_headers():
    kept = [(b"set-cookie", b"a"), (b"set-cookie", b"\xff"), (b"content-length", b"1"), (b"content-encoding", b"br")]
    dropped = [b"Connection", b"Transfer-Encoding", b"X-Context-Action", b"Access-Control-Allow-Origin"]
    headers = [(name.title(), value) for name, value in kept] + [(name, b"1") for name in dropped]
    assert response_headers(httpx.Response(200, headers=headers)) == kept
