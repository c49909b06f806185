"""Status lines and the tooltip's figures."""

import asyncio

import openai
import pytest
from aiohttp import web
from support.histories import assistant, chatter, prose, step, tool, user
from support.provider import error, event, stream
from support.proxy import KEY
from support.webui import WEBUI, chunks_in, delta, statuses_in, text_in, usages_in

from proxy.exchange.activity import Activity

HELLO, DONE = [user("Hello")], b"data: [DONE]\n\n"
LONG = [*chatter(9000), user("Go on.")]


@pytest.fixture
def impatient(start_proxy):
    return start_proxy(openwebui={"progress_after": 0.05})


@pytest.fixture
def proxy(start_proxy):
    return start_proxy(openwebui={"progress_after": 600})


def slowly(provider, answer=None):
    async def script(request, seen):
        await asyncio.sleep(0.7)
        return answer() if answer else None

    provider.script = script


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_fold_gets_one_line_with_its_sizes_and_the_next_turn_none(proxy, api):
    reply = getattr(proxy, api)(LONG, WEBUI, stream=True)
    [status] = statuses_in(reply.content)
    original, total = (int(reply.headers[f"X-Context-Tokens-{name}"]) for name in ("Original", "Total"))
    assert status["description"].startswith(f"Context compacted: ≈{original:,} → ≈{total:,} tokens · ")
    assert "% verbatim" in status["description"]
    assert (status["done"], status["hidden"]) == (True, False)
    following = getattr(proxy, api)([*LONG, assistant("Noted."), user("Thanks.")], WEBUI, stream=True)
    assert following.headers["X-Context-Action"] == "compacted"
    assert statuses_in(following.content) == []


def test_the_line_stays_through_the_answers_tool_rounds(proxy):
    proxy.chat(LONG, WEBUI, stream=True)
    [status] = statuses_in(proxy.chat([*LONG, *step("call_1")], WEBUI, stream=True).content)
    assert status["description"].startswith("Context compacted")


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_tooltip_has_the_breakdown_beside_the_providers_count(proxy, provider, api, streams):
    reply = getattr(proxy, api)(LONG, WEBUI, stream=streams)
    [usage] = usages_in(reply.content) if streams else [reply.json()["usage"]]
    assert usage.get("prompt_tokens", usage.get("input_tokens")) == provider.last.tokens
    ours = usage["contextfold"]
    assert (ours["action"], ours["window"]) == ("compacted", "4,096 (upstream)")
    for name in ("Conversation", "Summaries", "Total", "Original"):
        assert ours["estimated_tokens"][name.lower()] == int(reply.headers[f"X-Context-Tokens-{name}"])


def test_counts_that_come_on_every_chunk_are_sent_once_with_the_speed(proxy, provider):
    chunks = [event(delta("a", usage={"prompt_tokens": 9, "completion_tokens": n, "cost": n})) for n in (1, 2, 30)]
    timings = event(delta("", timings={"prompt_n": 9}))
    provider.script = lambda request, _: stream(request, chunks[0], 0.5, *chunks[1:], timings, DONE)
    body = proxy.chat(HELLO, WEBUI, stream=True, stream_options={"include_usage": True}).content
    [last] = [chunk for chunk in chunks_in(body) if "usage" in chunk or "timings" in chunk]
    assert (last["id"], last["usage"]["cost"], last["timings"]) == ("chatcmpl-1", 30, {"prompt_n": 9})
    ours = last["usage"]["contextfold"]
    seconds = ours["total_seconds"] - ours["first_token_seconds"]
    assert ours["tokens_per_second"] == pytest.approx(30 / seconds, rel=0.25)
    assert text_in(body) == "aaa"
    assert body.endswith(DONE)


def test_without_a_count_from_the_provider_none_is_made_up(proxy, provider):
    provider.script = lambda request, _: stream(request, event(delta("Hi")).rstrip())
    body = proxy.chat(HELLO, WEBUI, stream=True).content
    assert [list(usage) for usage in usages_in(body)] == [["contextfold"]]
    assert text_in(body) == "Hi"


def test_memory_operations_that_finish_later_show_once_on_the_next_turn(proxy, provider):
    exchanges, record = [], proxy.services.usage.record
    proxy.services.usage.record = lambda report, exchange: (exchanges.append(exchange), record(report, exchange))
    proxy.chat(HELLO, WEBUI)
    proxy.chat(HELLO, WEBUI)
    proxy.services.usage.note(
        Activity(exchanges[0].caller, exchanges[0].scope.conversation, "memory", "added", count=2)
    )
    assert "contextfold" not in proxy.chat([user("### Task:\nGenerate a concise title")], WEBUI).json()["usage"]
    shown = [proxy.chat(HELLO, WEBUI).json()["usage"]["contextfold"].get("memories") for _ in range(2)]
    assert shown == [{"added": 2}, None]


def test_the_setting_turns_it_all_off(start_proxy, provider):
    proxy = start_proxy(openwebui={"enabled": False, "progress_after": 0.01})
    for messages in (HELLO, LONG):
        assert proxy.chat(messages, WEBUI, stream=True).content == proxy.chat(messages, stream=True).content


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_long_wait_shows_a_line_that_goes_when_the_answer_comes(impatient, provider, api):
    slowly(provider)
    body = getattr(impatient, api)(HELLO, WEBUI, stream=True).content
    *_, waiting, last = statuses_in(body)
    assert (waiting["description"], waiting["done"]) == ("Waiting for the model…", False)
    assert (last["done"], last["hidden"]) == (True, True)
    assert b"Noted." in body


def test_an_overflow_is_still_mended_after_progress_has_shown(start_proxy, provider):
    provider.listed = []
    slowly(provider)
    body = start_proxy(openwebui={"progress_after": 0.05}).chat(LONG, WEBUI, stream=True).content
    assert statuses_in(body)[0]["done"] is False
    assert statuses_in(body)[-1]["description"].startswith("Context compacted: ")
    assert text_in(body) == "Noted."


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda: error(429, "Slow down."), "Slow down."),
        (lambda: web.json_response([{"error": {"message": "No such model."}}], status=404), "No such model."),
        (lambda: web.Response(status=503, text="<html>"), "The upstream answered with status 503."),
        (lambda: web.Response(text="<html>", content_type="text/html"), "Check contextfold's upstream URL."),
    ],
)
def test_a_failure_after_progress_is_a_line_and_an_error_in_the_stream(impatient, provider, answer, message):
    slowly(provider, answer)
    body = impatient.chat(HELLO, WEBUI, stream=True).content
    assert statuses_in(body)[-1] == {"description": "The answer failed", "done": True, "hidden": False}
    assert chunks_in(body)[-1]["error"]["message"].endswith(message)
    assert "choices" not in chunks_in(body)[-1]  # beside choices, Open WebUI misses an error


def test_a_prompt_refusal_keeps_its_status(proxy):
    reply = proxy.chat([{"role": "system", "content": prose(6000)}, *HELLO], WEBUI, stream=True)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "context_length_exceeded")


def test_a_stream_that_breaks_off_ends_with_a_clear_line(proxy, provider):
    async def script(request, seen):
        response = await stream(request, event(delta("Hi")), b'data: {"cho', 0.05)
        request.transport.close()
        return response

    provider.script = script
    body = proxy.chat(HELLO, WEBUI, stream=True).content
    assert text_in(body) == "Hi"
    assert statuses_in(body)[-1]["description"] == "The answer failed"
    assert "broke off" in chunks_in(body)[-1]["error"]["message"]


def test_an_unstreamed_reply_after_progress_becomes_a_stream(impatient, provider):
    message = step("call_1")[0] | {"content": "Hi"}
    slowly(provider, lambda: web.json_response({"choices": [{"message": message}], "usage": {"prompt_tokens": 7}}))
    body = impatient.chat(HELLO, WEBUI, stream=True).content
    deltas = [choice["delta"] for chunk in chunks_in(body) for choice in chunk["choices"] if choice["delta"]]
    assert deltas == [message | {"tool_calls": [{"index": 0, **message["tool_calls"][0]}]}]
    assert [usage["prompt_tokens"] for usage in usages_in(body)] == [7]


@pytest.mark.parametrize("waits", [False, True])
def test_the_openai_sdk_reads_a_narrated_stream(impatient, provider, waits):
    if waits:
        slowly(provider)
    with openai.OpenAI(
        base_url=f"{impatient.url}/v1", api_key=KEY, default_headers={"X-OpenWebUI-User-Id": "ann"}
    ) as client:
        with client.chat.completions.stream(model="model", messages=LONG) as chat:
            assert chat.get_final_completion().choices[0].message.content == "Noted."
        with client.responses.stream(model="model", input=LONG) as response:
            assert response.get_final_response().output_text == "Noted."


def test_most_questions_beside_large_tools_need_no_new_fold(proxy, provider):
    provider.window, messages, folded = 8192, [], []
    tools = [tool(f"tool_{n}", prose(110, n)) for n in range(40)]
    for turn, thing in enumerate(["bridge", "lantern", "garden", "bicycle", "kettle", "violin"] * 5):
        messages.append(user(f"Can you tell me more about the history of the {thing} in Europe?"))
        reply = proxy.chat(messages, WEBUI, stream=True, tools=tools)
        messages.append(assistant(prose(280, turn)))
        sent, original, digest = (
            int(reply.headers[f"X-Context-Tokens-{n}"]) for n in ("Total", "Original", "Summaries")
        )
        verbatim = float(reply.headers["X-Context-Coverage"].split(",")[0].partition("=")[2])
        assert verbatim <= sent / original + 0.02
        folded += [bool(statuses_in(reply.content))] if digest else []
    assert 0 < sum(folded) < len(folded) / 2
