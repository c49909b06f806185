import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from proxy.settings.address import Address
from proxy.upstream import catalog, discovery, probes
from proxy.upstream.client import Upstream
from proxy.upstream.discovery import Discovery
from proxy.upstream.window import Window


class Loopback(Upstream):
    """Has a hosted provider's address, but sends everything to the test's server."""

    def __init__(self, url, port):
        super().__init__(Address.parse(f"127.0.0.1:{port}"), connect_timeout=5, read_timeout=5)
        self.origin = self.address.origin
        self.address = Address.parse(url) if url else self.address

    async def ask(self, method, url, *rest):
        return await super().ask(method, self.origin + url.removeprefix(self.address.origin), *rest)


@asynccontextmanager
async def serving(routes, url=None):
    """A route is a JSON document, a status or a handler."""
    seen = []

    async def handle(request):
        seen.append(request)
        reply = routes.get(request.path, 404)
        if callable(reply):
            reply = await reply(request)
        return web.Response(status=reply) if isinstance(reply, int) else web.json_response(reply)

    async with (
        RawTestServer(handle) as server,
        aclosing(Loopback(url, server.port)) as upstream,
        aclosing(Discovery(upstream)) as finder,
    ):
        yield finder, seen


def models(**fields):
    return {"/v1/models": {"data": [{"id": "m", **fields}]}}


def ollama(gate=None):
    running = []

    async def generate(request):
        assert await request.json() == {"model": "m"}
        if gate:
            await gate.wait()
        running.append({"name": "m:latest", "context_length": 4096})
        return {"done": True}

    return {**models(id="m:latest", owned_by="library"), "/api/ps": {"models": running}, "/api/generate": generate}


async def settled(finder):
    await asyncio.gather(*finder._answering.tasks.values())


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(discovery, "monotonic", lambda: now[0])
    monkeypatch.setattr(probes, "ASK_SECONDS", 20)
    return now


PROPS = {"/props": {"default_generation_settings": {"n_ctx": 4096}}}
LM_STUDIO = {"key": "m", "max_context_length": 9, "loaded_instances": [{"id": "m", "config": {"context_length": 4096}}]}


@pytest.mark.parametrize(
    ("routes", "server"),
    [
        (models(owned_by="vllm", max_model_len=4096), "vllm"),
        (models(id="other", owned_by="llamacpp", meta={"n_ctx": 4096, "n_ctx_train": 8192}), "llama.cpp"),
        (models(owned_by="llamacpp", meta={"n_ctx_train": 8192}) | PROPS, "llama.cpp"),
        (PROPS, "llama.cpp"),
        (models(owned_by="organization_owner") | {"/api/v1/models": {"models": [LM_STUDIO]}}, "lmstudio"),
        (ollama(), "ollama"),
        (ollama() | models(id="me/x:1", owned_by="me"), "ollama"),
        (models(context_length=9000, top_provider={"context_length": 4096}), None),
        (models(context_length=4096, top_provider={"context_length": None}), None),
        (models(context_window=4096), None),
        (models(id="m-2501", aliases=["m"], max_context_length=4096), None),
        (models(max_input_tokens=4096, max_tokens=100), None),
        ({"/v1/models": [{"id": "m", "context_length": 4096}]}, None),
    ],
)
def test_where_servers_state_the_window(routes, server):
    async def run():
        async with serving(routes) as (finder, _):
            assert finder.known("m", "t") is None
            assert await finder.find("m", "t", [], big=True) == Window(4096, "upstream") == finder.known("m", "t")
            assert finder.server == server
            assert (finder.truncates, finder.takes_usage_option) == (server == "ollama", server is not None)

    asyncio.run(run())


@pytest.mark.parametrize("reply", [404, 500, 200, "<html>", {"data": [1, {"id": []}]}, models(context_length=True)])
def test_misses_are_shared_and_cached(reply):
    async def run():
        async with serving(dict.fromkeys(["/v1/models", "/props", "/api/ps"], reply)) as (finder, seen):
            for _ in range(2):
                found = await asyncio.gather(*(finder.find("gpt-4o", "t", [], big=True) for _ in range(5)))
                assert found == [None] * 5
            assert [request.path for request in seen].count("/v1/models") == 1

    asyncio.run(run())


def test_only_a_big_request_waits_for_ollama_to_load(clock):
    async def run():
        routes = ollama(gate := asyncio.Event())
        async with serving(routes) as (finder, seen):
            assert await finder.find("m", "t", [], big=False) is None
            assert all(request.method == "GET" for request in seen)
            leaves, stays = (asyncio.create_task(finder.find("m", "t", [], big=True)) for _ in range(2))
            await asyncio.sleep(0.05)
            leaves.cancel()
            assert await finder.find("m", "t", [], big=False) is None
            gate.set()
            assert await stays == Window(4096, "upstream")
            assert [request.method for request in seen].count("POST") == 1

            routes["/api/ps"]["models"].clear()
            clock[0] += 600
            await finder.find("m", "t", [], big=False)
            await settled(finder)
            assert finder.known("m", "t") == Window(4096, "upstream")

    asyncio.run(run())


def test_llama_cpp_router():
    async def props(request):
        return 400 if "autoload" in request.query or request.query["model"] != "m" else PROPS["/props"]

    async def run():
        async with serving(models(owned_by="llamacpp", status={"value": "unloaded"}) | {"/props": props}) as (
            finder,
            _,
        ):
            assert await finder.find("m", "t", [], big=False) is None
            assert await finder.find("m", "t", [], big=True) == Window(4096, "upstream")
            assert await finder.find("other", "t", [], big=True) is None

    asyncio.run(run())


def test_a_stale_answer_is_served_while_it_refreshes(clock):
    async def run():
        routes = models(max_model_len=4096)
        async with serving(routes) as (finder, _):
            await finder.find("m", "t", [], big=True)
            for change, stale in [(models(max_model_len=8192), 4096), ({"/v1/models": 503}, 8192)]:
                routes.update(change)
                clock[0] += 600
                assert (await finder.find("m", "t", [], big=True)).tokens == stale
                await settled(finder)
                assert finder.known("m", "t").tokens == 8192

    asyncio.run(run())


def test_a_failure_does_not_hide_the_window_from_a_big_request():
    async def run():
        routes = {"/v1/models": 503}
        async with serving(routes) as (finder, _):
            assert await finder.find("m", "t", [], big=False) is None
            routes.update(ollama())
            assert await finder.find("m", "t", [], big=True) == Window(4096, "upstream")

    asyncio.run(run())


def test_each_tenant_asks_with_its_own_credentials_only():
    async def guarded(request):
        return models(context_window=4096)["/v1/models"] if request.headers.get("api-key") == "good" else 401

    async def run():
        async with serving({"/v1/models": guarded}) as (finder, seen):
            assert "wants a key" in await finder.describe()
            assert await finder.find("m", "a", [(b"api-key", b"bad")], big=True) is None
            assert await finder.find("m", "b", [(b"api-key", b"good"), (b"x-title", b"app")], big=True)
            assert sorted(name.lower() for name in seen[-1].headers) == ["api-key", "host", "user-agent"]
            assert finder.known("m", "a") is None

    asyncio.run(run())


def test_hosted_providers_get_no_native_probes_and_fall_back_on_the_catalog():
    async def run():
        async with serving(models(), "api.anthropic.com") as (finder, seen):
            key = [(b"authorization", b"Bearer sk-ant-api03-x")]
            assert await finder.find("claude-haiku-4-5", "t", key, big=True) == Window(200_000, "catalog")
            assert [(r.path, r.headers["x-api-key"]) for r in seen] == [("/v1/models", "sk-ant-api03-x")]
        async with serving({}, "api.openai.com") as (finder, seen):
            assert await finder.find("gpt-4o", "t", [], big=True) == Window(128_000, "catalog")
            assert finder.takes_usage_option
            assert not seen
        async with serving(ollama(), "llm.example.com") as (finder, _):
            assert await finder.find("gpt-4o", "t", [], big=False) is None
            assert finder.truncates

    asyncio.run(run())


@pytest.mark.parametrize(
    ("url", "model", "window"),
    [
        ("api.openai.com", "gpt-4o-2024-08-06", Window(128_000, "catalog")),
        ("api.openai.com", "ft:gpt-4o-mini-2024-07-18:acme::1", Window(128_000, "catalog")),
        ("api.openai.com", "gpt-5-mini", Window(400_000, "catalog", 272_000)),
        ("api.openai.com", "gpt-5.6-sol", Window(1_050_000, "catalog", 922_000)),
        ("gateway.example", "openai/gpt-5.2-20251211", Window(400_000, "catalog", 272_000)),
        ("api.openai.com", "no-such-model", None),
        ("localhost:4000", "gpt-4o", None),
        ("acme.openai.azure.com", "gpt-4o", None),
    ],
)
def test_catalog(url, model, window):
    assert catalog.look_up(Address.parse(url), model) == window


def test_descriptions(monkeypatch):
    async def stall(request):
        await asyncio.sleep(0.5)
        return 200

    async def described(routes):
        async with serving(routes) as (finder, _):
            return await finder.describe()

    async def run():
        vllm = await described(models(owned_by="vllm", max_model_len=4096))
        assert vllm.endswith("is vLLM with 1 model.\nWindow: m 4,096 tokens.")
        assert "is Ollama" in await described(ollama())
        assert "answered 404" in await described({})
        monkeypatch.setattr(discovery, "DESCRIBE_SECONDS", 0.05)
        assert "did not answer" in await described({"/v1/models": stall})

    asyncio.run(run())
