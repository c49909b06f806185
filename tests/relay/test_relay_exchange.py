"""What crosses the proxy arrives as it was sent."""

import asyncio
import gzip
import json
import threading
import zlib
from compression import zstd

import openai
import pytest
from aiohttp import web
from support.histories import chatter, user
from support.provider import error, event, stream
from support.proxy import KEY, wait_for
from support.sockets import connect, request_bytes

HELLO = [user("Hello")]
WORD = event({"choices": [{"index": 0, "delta": {"content": "word"}}]})
CHAT = "/v1/chat/completions"


@pytest.mark.parametrize(("path", "field"), [(CHAT, "messages"), ("/v1/responses", "input")])
def test_a_request_that_fits_goes_byte_for_byte(proxy, provider, path, field):
    raw = (
        f'{{ "{field}":[{{"content":"caf\\u00e9 \\ud83d","role":"user"}}],\n"model":"model", "new": 1.10e0 }}'.encode()
    )
    ours = {"X-Context-User": "ann", "X-OpenWebUI-User-Email": "a@example.com", "Cookie": "contextfold=1; theirs=2"}
    response = proxy.http.post(f"{path}?api-version=1&a=%20", content=raw, headers=ours | {"X-Title": "app"})
    seen = provider.last
    assert (response.status_code, seen.raw, seen.path) == (200, raw, f"{path}?api-version=1&a=%20")
    assert [seen.headers[name] for name in ("Authorization", "X-Title", "Cookie")] == [
        f"Bearer {KEY}",
        "app",
        "theirs=2",
    ]
    assert not [name for name in seen.headers if name.lower().startswith(("x-context", "x-openwebui"))]


def test_the_official_sdk_talks_past_the_window(proxy, provider):
    history = [*chatter(9000), user("And then?")]
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY, max_retries=0) as client:
        chat = client.chat.completions
        assert chat.create(model="model", messages=history).choices[0].message.content == "Noted."
        assert next(chat.create(model="model", messages=history, stream=True)).choices[0].delta.content == "Noted."
        assert client.responses.create(model="model", input=history).output_text == "Noted."
        with client.responses.stream(model="model", input=history) as events:
            assert events.get_final_response().output_text == "Noted."
        assert [model.id for model in client.models.list()] == ["model"]
    assert len(provider.seen) == 4


@pytest.mark.parametrize("size", [0, 1000])
def test_a_stream_is_relayed_as_it_arrives(proxy, provider, size):
    arrived = threading.Event()

    async def script(request, seen):
        response = await stream(request, WORD)
        await asyncio.to_thread(arrived.wait, 20)
        await response.write(b": %d\r\n\r\n" % arrived.is_set())
        return response

    provider.script, received = script, b""
    with proxy.http.stream("POST", CHAT, json={"messages": [*chatter(size), *HELLO], "stream": True}) as response:
        for data in response.iter_raw():
            received += data
            arrived.set()
    assert received == WORD + b": 1\r\n\r\n"


@pytest.mark.parametrize("streamed", [False, True])
def test_errors_and_rate_limits_arrive_as_sent(proxy, provider, streamed):
    sent = {"Retry-After": "7", "X-RateLimit-Remaining-Tokens": "0", "X-Request-Id": "req_1"}
    for status in (400, 401, 404, 429, 500, 503):

        async def script(request, seen, status=status):
            return error(status, "Not now.", headers=sent)

        provider.script = script
        response = proxy.chat(HELLO, stream=streamed)
        assert (response.status_code, response.content) == (status, error(status, "Not now.").body)
        assert {name: response.headers[name] for name in sent} == sent
    assert len(provider.seen) == 6


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("path", [CHAT, "/v1/responses", "/v1/audio/speech"])
def test_a_client_that_hangs_up_stops_the_provider(proxy, provider, path, has_begun):
    states = []

    async def endless(request):
        await request.read()
        states.append("working")
        try:
            await (stream(request, WORD, 600) if has_begun else asyncio.sleep(600))
        finally:
            states.append("stopped")

    provider.routes[path] = endless
    with connect(proxy.port, request_bytes({"messages": HELLO, "input": "Hello", "stream": True}, path)) as client:
        wait_for(lambda: states)
        assert not has_begun or client.recv(12) == b"HTTP/1.1 200"
    wait_for(lambda: states == ["working", "stopped"])


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)]
)
def test_compressed_requests_are_relayed_and_folded(proxy, provider, encoding, compress):
    for history, forwarded in ((HELLO, encoding), ([*chatter(9000), *HELLO], None)):
        raw = compress(json.dumps({"model": "model", "messages": history}).encode())
        assert proxy.http.post(CHAT, content=raw, headers={"Content-Encoding": encoding}).status_code == 200
        assert provider.last.headers.get("Content-Encoding") == forwarded


def test_compressed_replies_are_readable_and_an_overflow_in_one_is_seen(proxy, provider):
    async def script(request, seen):
        too_long = "This model's maximum context length is 2048 tokens."
        response = error(400, too_long) if seen.tokens > 2048 else await provider.reply(request, seen)
        response.enable_compression(web.ContentCoding.gzip)
        return response

    provider.script = script
    response = proxy.chat([*chatter(3000), *HELLO])
    assert response.json()["choices"][0]["message"]["content"] == "Noted."
    assert response.headers["X-Context-Window"] == "2048"


def test_other_paths_and_uploads_pass_through(proxy, provider):
    async def echo(request):
        facts = {"X-Seen": f"{request.method} {request.raw_path} {request.headers['Authorization']}"}
        response = web.Response(status=201, body=await request.read(), headers=facts)
        response.enable_compression()
        return response

    provider.routes = dict.fromkeys(["/v1/files/a/b", CHAT], echo)
    upload = bytes(range(256)) * 12_000
    for method, content in (("POST", upload), ("PUT", iter([upload[:9], upload[9:]])), ("DELETE", b""), ("GET", b"")):
        response = proxy.http.request(method, "/v1/files/a%2Fb?purpose=x", content=content)
        assert response.headers["X-Seen"] == f"{method} /v1/files/a%2Fb?purpose=x Bearer {KEY}"
        assert (response.status_code, response.content) == (201, upload if content else b"")
    assert proxy.http.get(CHAT).status_code == 201
    assert proxy.http.head("/v1/models").status_code == 200


def test_a_redirect_is_handed_to_the_client_unfollowed(proxy, provider):
    async def script(request, seen):
        return web.Response(status=307, headers={"Location": f"{provider.url}/responses"})

    provider.script = script
    assert proxy.chat(HELLO).headers["Location"] == f"{provider.url}/responses"
    assert len(provider.seen) == 1


def test_a_websocket_is_told_to_use_http(proxy):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert proxy.http.get("/v1/responses", headers=upgrade).status_code == 426


@pytest.mark.parametrize("pasted", ["{}", "{}/", "{}/v1/", "{}/v1/chat/completions", " {}/v1?api-version=preview "])
def test_the_upstream_url_works_as_pasted(start_proxy, provider, pasted):
    proxy = start_proxy(upstream=pasted.format(provider.url.removesuffix("/v1")))
    assert proxy.chat(HELLO).status_code == 200
    assert provider.last.path == CHAT + ("?api-version=preview" if "?" in pasted else "")
