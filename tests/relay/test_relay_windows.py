"""Finding a model's window, and learning it from a refusal."""

import json
import time
from pathlib import Path

import pytest
from aiohttp import web
from support.histories import chatter, prose, system, user
from support.provider import Provider, error, event, stream
from support.proxy import Proxy, wait_for

LONG = [*chatter(9000), user("And then?")]
ERRORS = json.loads((Path(__file__).parent.parent / "upstream" / "overflow-errors.json").read_text())
NO_FIGURES = "Your input exceeds the context window of this model."


def window_of(response):
    return response.status_code, response.headers.get("X-Context-Window"), response.headers["X-Context-Window-Source"]


def answers(document):
    async def route(request):
        return web.json_response(document)

    return route


def refuses_over(tokens, message):
    async def script(request, seen):
        return error(400, message) if seen.tokens > tokens else None

    return script


def listed(**fields):
    return {"data": [{"id": "model", **fields}]}


LOADED = {"key": "model", "loaded_instances": [{"id": "model", "config": {"context_length": 4096}}]}
SERVERS = {
    "vLLM": {"/v1/models": listed(owned_by="vllm", max_model_len=4096)},
    "OpenRouter": {"/v1/models": listed(context_length=8192, top_provider={"context_length": 4096})},
    "Groq": {"/v1/models": listed(context_window=4096)},
    "llama.cpp": {
        "/v1/models": listed(owned_by="llamacpp"),
        "/props": {"default_generation_settings": {"n_ctx": 4096}},
    },
    "LM Studio": {"/v1/models": listed(owned_by="organization_owner"), "/api/v1/models": {"models": [LOADED]}},
}


@pytest.mark.parametrize("server", SERVERS)
def test_a_stated_window_is_used_from_the_first_request(proxy, provider, server):
    provider.routes = {path: answers(document) for path, document in SERVERS[server].items()}
    assert window_of(proxy.chat(LONG)) == (200, "4096", "upstream")
    assert len(provider.seen) == 1


def test_ollama_is_asked_before_it_can_truncate(proxy, provider):
    running = {"models": []}

    async def load(request):
        running["models"] = [{"name": "model:latest", "context_length": 4096}]
        return web.json_response({"prompt_eval_count": 0})

    names = {"data": [{"id": "model:latest", "owned_by": "library"}]}
    provider.routes = {"/v1/models": answers(names), "/api/ps": answers(running), "/api/generate": load}
    assert window_of(proxy.chat(LONG)) == (200, "4096", "upstream")
    assert max(seen.tokens for seen in provider.seen) < 4096


def test_settings_come_first_and_the_first_matching_rule_wins(start_proxy):
    proxy = start_proxy(window=3000, models=[{"pattern": "small-*", "window": 1024}, {"pattern": "s*", "window": 2048}])
    assert window_of(proxy.chat(LONG)) == (200, "3000", "config")
    assert window_of(proxy.chat(LONG, model="Small-1")) == (200, "1024", "config")


@pytest.mark.parametrize("off", [{"enabled": False}, {"models": [{"pattern": "mod*", "excluded": True}]}])
def test_an_excluded_model_gets_the_providers_own_refusal(start_proxy, provider, off):
    response = start_proxy(**off).chat(LONG)
    assert (response.status_code, response.headers["X-Context-Action"]) == (400, "excluded")
    assert [seen.items for seen in provider.seen] == [LONG]


def test_a_learned_window_is_kept_for_its_tenant_across_a_restart(start_proxy, provider):
    provider.listed, proxy = [], start_proxy()
    assert window_of(proxy.chat([user("Hello")])) == (200, None, "unknown")
    assert window_of(proxy.responses(LONG, stream=True)) == (200, "4096", "learned")
    proxy.stop()
    provider.seen.clear()
    proxy = start_proxy()
    assert window_of(proxy.chat(LONG)) == (200, "4096", "learned") and len(provider.seen) == 1
    assert window_of(proxy.chat([user("Hello")], {"Authorization": "Bearer other"})) == (200, None, "unknown")


def test_a_replica_that_learns_a_count_keeps_anothers_window(start_proxy, provider):
    provider.listed, one, other = [], start_proxy(), start_proxy()
    other.chat([user("Hello")])
    one.chat(LONG)
    one.stop()
    provider.ratio = 1.3
    other.chat(chatter(1000))
    other.stop()
    assert window_of(start_proxy().chat([user("Hello")])) == (200, "4096", "learned")


def test_a_learned_window_expires(start_proxy, provider):
    provider.listed, proxy = [], start_proxy(timeouts={"learned_window": 0.3})
    assert proxy.chat(LONG).headers["X-Context-Action"] == "compacted"
    provider.window = 100_000
    time.sleep(0.3)
    wait_for(lambda: proxy.chat(LONG).headers["X-Context-Action"] == "passthrough")


def test_an_overflow_without_figures_is_narrowed_down(proxy, provider):
    provider.listed, provider.script = [], refuses_over(3000, NO_FIGURES)
    assert window_of(proxy.chat(LONG))[::2] == (200, "learned")


def test_retries_are_bounded(start_proxy, provider):
    provider.listed, provider.script = [], refuses_over(0, NO_FIGURES)
    response = start_proxy(limits={"overflow_retries": 2}).chat(LONG)
    assert (response.json()["error"]["message"], len(provider.seen)) == (NO_FIGURES, 3)


FILE = {"type": "file", "file": {"file_id": "file-1"}}


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ([user("Hello")], NO_FIGURES),
        ([*chatter(600), user([FILE])], NO_FIGURES),
        (LONG, "This model's maximum context length is 5 tokens."),
    ],
    ids=["a tiny request", "a file that cannot be counted", "an absurd figure"],
)
def test_one_odd_refusal_does_not_shrink_later_requests(proxy, provider, history, message):
    provider.listed, provider.script = [], refuses_over(0, message)
    assert proxy.chat(history).status_code == 400
    provider.script = None
    assert proxy.chat(chatter(2000, "another")).headers["X-Context-Action"] == "passthrough"


def test_reported_usage_corrects_the_count(proxy, provider):
    provider.ratio = 1.6
    proxy.chat(chatter(1000))
    response = proxy.chat([*chatter(3000, "another"), user("And then?")])
    assert (response.status_code, response.headers["X-Context-Action"], len(provider.seen)) == (200, "compacted", 2)


def test_a_count_that_was_too_low_is_corrected_from_the_refusal(proxy, provider):
    provider.ratio = 2
    assert window_of(proxy.chat(LONG)) == (200, "4096", "upstream") and len(provider.seen) == 2


def test_the_reply_limit_takes_room_and_base64_does_not(proxy, provider):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 50_000}}
    assert proxy.chat([user([picture])]).headers["X-Context-Action"] == "passthrough"
    history = [*chatter(2800), user("And then?")]
    assert proxy.chat(history).headers["X-Context-Action"] == "passthrough"
    assert proxy.chat(history, max_tokens=2000).headers["X-Context-Action"] == "compacted"
    assert len(provider.seen) == 3


@pytest.fixture(scope="module")
def unlisted(tmp_path_factory):
    provider = Provider()
    provider.listed, proxy = [], Proxy(upstream=provider.url, data_dir=tmp_path_factory.mktemp("windows"))
    yield proxy, provider
    proxy.stop()
    provider.stop()


@pytest.mark.parametrize("number", range(len(ERRORS)), ids=[f"{each['provider']}-{each['kind']}" for each in ERRORS])
def test_real_overflows_teach_and_their_look_alikes_are_relayed(unlisted, number):
    (proxy, provider), entry = unlisted, ERRORS[number]
    body = (entry["body"] if isinstance(entry["body"], str) else json.dumps(entry["body"])).encode()

    async def once(request, seen):
        provider.script = None
        if entry["in_stream"]:
            return await stream(request, event({"type": "response.created"}), 0.01, b"data: %s\n\n" % body)
        return web.Response(status=entry["status"], body=body, content_type="application/json")

    provider.script, provider.window = once, 10**7
    # Big enough for the window that the error states, where that is quick.
    history = [*chatter(min(entry["window"] or 1000, 8500) + 500), user("And then?")]
    response = proxy.responses(history, model=f"model-{number}", stream=True)
    is_learned = proxy.responses("Hello", model=f"model-{number}").headers["X-Context-Window-Source"] == "learned"
    assert is_learned == (entry["kind"] == "context_overflow")
    if not is_learned:
        assert response.status_code == entry["status"] and body in response.content
    elif (entry["window"] or 0) <= 8500:
        assert b"response.completed" in response.content and response.content.count(b"response.created") == 2


@pytest.mark.parametrize(
    ("prompt", "ratio"), [(300, 2.6), (3000, 6)], ids=["a gateway's preamble", "a search that the provider ran"]
)
def test_text_that_the_provider_adds_is_not_taken_for_its_tokenizer(proxy, provider, prompt, ratio):
    provider.window, provider.ratio = 32_768, ratio
    assert proxy.chat(chatter(prompt)).status_code == 200
    provider.ratio = 1
    assert proxy.chat(chatter(16_000, "another")).headers["X-Context-Action"] == "passthrough"


def test_a_file_that_overflows_is_named_and_blocks_nothing_once_it_is_removed(proxy, provider):
    async def script(request, seen):
        if b"file_data" in seen.raw:
            return error(
                400,
                "This model's maximum context length is 4096 tokens. However, your messages resulted in 9000 tokens.",
            )
        return None

    provider.script, opening = script, [system(prose(900)), *chatter(100)]
    refused = proxy.chat(
        [*opening, user([{"type": "file", "file": {"file_data": "data:application/pdf;base64,AAAA"}}])]
    )
    assert "Send fewer attachments" in refused.json()["error"]["message"]
    assert proxy.chat([*opening, user("Never mind.")]).headers["X-Context-Action"] == "passthrough"


def test_the_results_of_a_hosted_search_are_not_taken_for_the_tokenizer(proxy, provider):
    provider.ratio = 2.4
    proxy.responses([user(prose(600))], tools=[{"type": "web_search"}])
    provider.ratio = 1.0
    assert proxy.responses([user(prose(2000))]).headers["X-Context-Action"] == "passthrough"
