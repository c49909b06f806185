"""Several providers: each request reaches the right one, and each key only its own."""

import asyncio
import gzip

import pytest
from aiohttp import web
from support.histories import chatter, user
from support.provider import Provider, error

from proxy.providers import models
from proxy.providers.registry import Providers
from proxy.settings.schema import Settings

HELLO = [user("Hello")]
LONG = [*chatter(9000), user("And then?")]
CLIENT_KEY, HELD_KEY, CALLERS_KEY = "client-key-of-the-app", "held-key-of-second", "sk-callers-own"


class Recording(Provider):
    """Records every request, the proxy's own questions too."""

    def __init__(self, *listed):
        super().__init__()
        self.listed, self.requests = list(listed), []

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.requests.append((request.method, request.path_qs, headers, await request.read()))
        return await super()._handle(request)

    def saw(self, text):
        return text in repr(self.requests)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


async def fine(request):
    return web.json_response({"id": request.path.split("/")[-1]})


@pytest.fixture
def provider(stopping):
    return stopping(Recording("model", "b-shadowed"))


@pytest.fixture
def second(stopping):
    return stopping(Recording("b-1", "b-2", "unrouted"))


@pytest.fixture
def start(start_proxy, second):
    def start(own=None, **settings):
        entry = {"url": second.url, "name": "second", "models": ["b-*"]} | ({"key": HELD_KEY} if own is None else own)
        proxy = start_proxy(providers=[entry], **settings)
        proxy.http.headers.update(bearer(CALLERS_KEY))
        return proxy

    return start


def test_each_model_goes_to_its_provider_with_its_key_headers_and_window(start, provider, second):
    proxy, second.window = start({"key": HELD_KEY, "headers": {"X-Title": "ours"}}), 2048
    others = {"X-Title": "theirs", "api-key": CALLERS_KEY, "Helicone-Auth": CALLERS_KEY, "Cookie": f"s={CALLERS_KEY}"}
    path = f"/v1/chat/completions?api-key={CALLERS_KEY}&a=1"
    assert proxy.post(path, {"model": "B-1", "messages": LONG}, others).headers["X-Context-Window"] == "2048"
    assert proxy.post(path, {"model": "model", "messages": LONG}, others).headers["X-Context-Window"] == "4096"
    for _, _, headers, _ in second.requests:
        assert (headers["authorization"], headers["x-title"]) == (f"Bearer {HELD_KEY}", "ours")
    assert second.last.path.endswith("?a=1") and not second.saw(CALLERS_KEY)
    assert provider.last.path == path and not provider.saw(HELD_KEY)
    assert {headers["helicone-auth"] for _, _, headers, _ in provider.requests} == {CALLERS_KEY}


def test_a_provider_with_no_key_gets_none(start, second):
    assert start({}).chat(HELLO, model="b-1").status_code == 200
    assert not second.saw("authorization")


def test_a_callers_key_goes_only_where_its_pattern_says(start, provider, second):
    proxy = start({"caller_keys": ["sk-b-*"]})
    for key in ("sk-b-secret", CALLERS_KEY):
        proxy.http.headers.update(bearer(key))
        for model in ("model", "b-1"):
            proxy.chat(LONG, model=model)
            proxy.post(f"/v1/embeddings?key={key}", {"model": model})
        for path in ("/v1/models", "/v1/files", "/v1/responses/resp_1"):
            proxy.http.get(path)
        proxy.chat(HELLO, {"Authorization": "Bearer sk-b-secret", "X-Api-Key": CALLERS_KEY})
    assert second.saw("sk-b-secret") and not provider.saw("sk-b-secret")
    assert provider.saw(CALLERS_KEY) and not second.saw(CALLERS_KEY)
    assert [path for _, path, _, _ in second.requests].count("/v1/files") == 1


def test_our_own_keys_go_nowhere_and_a_callers_can_travel_beside_them(start, provider, second):
    proxy = start(access={"keys": {"app": CLIENT_KEY}})
    for model in ("model", "b-1"):
        for headers in (bearer(CLIENT_KEY), {"api-key": CLIENT_KEY}, {"X-Context-Key": CLIENT_KEY, "X-A": CLIENT_KEY}):
            assert proxy.chat(LONG, headers, model=model).status_code == 200
            proxy.post(f"/v1/embeddings?key={CLIENT_KEY}", {"model": model}, headers)
            proxy.http.get("/v1/models", headers=headers)
    assert not provider.saw(CLIENT_KEY) and not second.saw(CLIENT_KEY)
    assert provider.last.headers["Authorization"] == f"Bearer {CALLERS_KEY}"


def test_the_main_upstream_can_have_a_key(start_proxy, provider):
    assert start_proxy(access={"upstream_key": HELD_KEY}).chat(HELLO).status_code == 200
    assert {headers["authorization"] for _, _, headers, _ in provider.requests} == {f"Bearer {HELD_KEY}"}


def test_azure_takes_its_key_in_its_own_header(start, second):
    second.routes["/openai/deployments/b/chat/completions"] = fine
    url = second.url.replace("/v1", "/openai/deployments/b?api-version=2024-10-21")
    assert start({"url": url, "key": HELD_KEY}).chat(HELLO, model="b-1").status_code == 200
    assert second.requests[-1][2]["api-key"] == HELD_KEY and not second.saw("authorization")


def test_a_held_key_does_not_come_back_to_the_caller(start, second):
    async def echoes(request, seen):
        status = 401 if seen.body.get("wrong") else 429
        return error(status, f"Wrong key: {HELD_KEY}" * (status == 401), headers={"Set-Cookie": "session=ours"})

    proxy, second.script = start(), echoes
    refused = proxy.chat(HELLO, model="b-1", wrong=True)
    assert (refused.status_code, refused.json()["error"]["code"]) == (401, "upstream_key_refused")
    assert HELD_KEY not in refused.text and "Set-Cookie" not in proxy.chat(HELLO, model="b-1").headers
    assert proxy.http.request("TRACE", "/v1/models/b-1").status_code == 405


def test_neither_we_nor_our_client_follow_a_redirect_with_a_key(start, provider, second):
    async def moved(request):
        return web.Response(status=307, headers={"Location": provider.url + "/elsewhere"})

    second.routes = dict.fromkeys(["/v1/models", "/v1/chat/completions", "/v1/embeddings"], moved)
    proxy = start(access={"keys": {"app": CLIENT_KEY}})
    proxy.http.headers["X-Context-Key"], proxy.http.follow_redirects = CLIENT_KEY, True
    assert (
        proxy.chat(LONG, model="b-1").status_code == proxy.post("/v1/embeddings", {"model": "b-1"}).status_code == 502
    )
    assert not provider.requests


def listed(response):
    return [entry["id"] for entry in response.json()["data"]], response.headers.get("X-Context-Unavailable")


def test_models_are_merged_as_they_are_routed(start):
    response = start({"key": HELD_KEY, "models": ["b-*", "deployment"]}).http.get("/v1/models")
    assert listed(response) == (["b-1", "b-2", "deployment", "model"], None)
    assert response.json()["data"][0]["max_model_len"] == 4096


def test_one_failing_provider_does_not_break_the_list(start, provider, second, monkeypatch):
    async def stalls(request):
        await asyncio.sleep(600)

    async def refuses(request):
        return error(401, "No.")

    monkeypatch.setattr(models, "LIST_SECONDS", 1)
    proxy = start()
    for fault in (stalls, refuses):
        second.routes["/v1/models"] = fault
        assert listed(proxy.http.get("/v1/models")) == (["model"], "second")
    provider.routes["/v1/models"] = refuses
    assert proxy.http.get("/v1/models").status_code == 401
    second.stop()
    assert "connection refused" in proxy.http.get("/v1/models").json()["error"]["message"]
    provider.routes.clear()
    assert listed(proxy.http.get("/v1/models")) == (["model"], "second")


def test_other_requests_are_routed_by_their_model_or_by_name(start, provider, second):
    proxy, body = start(), b'{"input": "x", "model": "b-1"}'
    packed = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    proxy.http.post("/v1/embeddings", content=body, headers={"Content-Type": "application/json"})
    proxy.http.post("/v1/responses/compact", content=gzip.compress(body), headers=packed)
    proxy.http.post("/v1/audio/transcriptions", files={"file": b"\0" * 200_000, "model": (None, "b-1")})
    proxy.http.get("/v1/models/b-1%2Fx")
    proxy.http.get("/v1/chat/completions?model=b-1")
    proxy.http.get("/v1/files", headers={"X-Context-Provider": "Second"})
    assert len(second.requests) == 6 and not provider.requests and not second.saw(CALLERS_KEY)
    assert second.requests[0][3] == second.requests[1][3] == body and b"\0" * 200_000 in second.requests[2][3]
    proxy.http.post("/v1/files", files={"file": b"{}"})
    assert [path for _, path, _, _ in provider.requests] == ["/v1/files"]
    assert "second" in proxy.http.get("/v1/files", headers={"X-Context-Provider": "third"}).json()["error"]["message"]


def test_a_response_is_found_at_the_provider_that_holds_it(start, provider, second):
    second.routes = dict.fromkeys(["/v1/responses/resp_b", "/v1/responses/resp_b/cancel"], fine)
    proxy = start()
    assert proxy.http.post("/v1/responses/resp_b/cancel").json() == {"id": "cancel"}
    assert proxy.http.delete("/v1/responses/resp_b").status_code == 200
    assert {method for method, *_ in provider.requests} <= {"GET"}
    assert proxy.http.get("/v1/responses/resp_none").status_code == 404
    assert not second.saw(CALLERS_KEY) and not provider.saw(HELD_KEY)


def test_a_model_that_nobody_serves_is_refused(start, second):
    proxy = start(upstream=None)
    for response in (proxy.chat(HELLO, model="other"), proxy.post("/v1/embeddings", {"model": "other"})):
        assert (response.status_code, response.json()["error"]["code"]) == (404, "model_not_found")
    assert not second.requests


ONE, OTHER = "http://localhost:18181", "http://localhost:18182"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "no upstream"),
        ({"upstream": ONE, "providers": [{"url": OTHER}]}, "takes every model"),
        ({"providers": [{"url": url, "models": ["a"], "caller_keys": ["*"]} for url in (ONE, OTHER)]}, "would both"),
        ({"providers": [{"url": ONE, "key": "a", "caller_keys": ["*"]}]}, "not both"),
        ({"providers": [{"url": ONE}], "access": {"upstream_key": "a"}}, "upstream is not"),
    ],
)
def test_an_ambiguous_set_up_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Providers(Settings(**settings))
