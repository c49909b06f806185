"""What contextfold's own calls look like, and where they go."""

import asyncio

import pytest
from aiohttp import web
from pydantic import ValidationError
from support.calling import Driver
from support.histories import prose, user
from support.provider import Provider, error

from proxy.settings.models import WriterSettings

SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
IMAGE = "data:image/png;base64,AAAA"


@pytest.fixture
def proxy(start_proxy):
    return start_proxy(writer={"backoff": 0.01})


def chat_answer(content, finish="stop", **message):
    return web.json_response({"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]})


def test_a_call_is_one_plain_message_with_the_callers_key(proxy, provider):
    driver = Driver(proxy, headers={"Idempotency-Key": "1", "OpenAI-Project": "p"}, temperature=0.3)
    assert driver.ask() == "Noted."
    messages = [{"role": "user", "content": "Own call."}]
    assert provider.last.body == {"model": "model", "messages": messages, "temperature": 0.1, "max_tokens": 50}
    assert provider.last.headers["Authorization"] == "Bearer sk-test"
    assert provider.last.headers["OpenAI-Project"] == "p" and "Idempotency-Key" not in provider.last.headers
    (note,) = driver.notes
    assert (note.kind, note.what, note.failure, note.input_tokens) == ("call", "summary", None, provider.last.tokens)


def test_our_own_calls_and_questions_name_their_sender(proxy, provider):
    async def models(request):
        agents.append(request.headers.get("User-Agent"))
        return web.json_response({"data": []})

    agents, provider.routes["/v1/models"] = [], models
    assert Driver(proxy, headers={"User-Agent": "the client"}).ask() == "Noted."
    assert [seen.headers["User-Agent"] for seen in provider.seen] == ["the client", "contextfold"]
    assert agents == ["contextfold"]
    assert "temperature" not in provider.last.body, "this is no server that we know"


def test_a_temperature_that_is_refused_is_left_out(proxy, provider):
    async def refuse(request, seen):
        return error(400, "invalid temperature: only 1 is allowed") if "temperature" in seen.body else None

    driver, provider.script = Driver(proxy), refuse
    assert driver.ask() == driver.ask() == "Noted."
    assert ["temperature" in seen.body for seen in provider.seen[-3:]] == [True, False, False]


def test_a_responses_caller_is_helped_through_responses(proxy, provider):
    assert Driver(proxy, "responses").ask(schema=SCHEMA, image_url=IMAGE) == "Noted."
    body = provider.last.body
    assert provider.last.path == "/v1/responses" and body["store"] is False and body["max_output_tokens"] == 50
    assert body["text"]["format"]["schema"] == SCHEMA and body["input"][0]["content"][1]["image_url"] == IMAGE


def test_the_limit_field_is_the_clients_and_is_swapped_once(proxy, provider):
    driver = Driver(proxy, max_completion_tokens=10)

    async def refuse(request, seen):
        return error(422, "Extra inputs: max_completion_tokens") if "max_completion_tokens" in seen.body else None

    provider.script = refuse
    assert driver.ask() == driver.ask() == "Noted."
    limits = [[name for name in seen.body if "max" in name] for seen in provider.seen[1:]]
    assert limits == [["max_completion_tokens"], ["max_tokens"], ["max_tokens"]]


def test_a_schema_is_dropped_where_it_is_refused(proxy, provider):
    driver = Driver(proxy)

    async def refuse(request, seen):
        return error(400, "This response_format type is unavailable") if "response_format" in seen.body else None

    provider.script = refuse
    assert driver.ask(schema=SCHEMA, image_url=IMAGE) == "Noted."
    assert provider.seen[1].body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert provider.last.items[0]["content"][1] == {"type": "image_url", "image_url": {"url": IMAGE}}


def test_a_reasoning_model_gets_room_to_think(proxy, provider):
    driver = Driver(proxy)

    async def think(request, seen):
        return chat_answer("<think>Hm.</think> Done.") if seen.body["max_tokens"] > 500 else chat_answer("", "length")

    provider.script = think
    assert driver.ask() == driver.ask() == "Done."
    assert len(provider.seen) == 4 and provider.last.body["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 47}},
        {"completion_tokens": 3},
    ],
)
def test_reasoning_that_shows_only_in_the_usage_gets_room_and_is_counted(proxy, provider, usage):
    driver = Driver(proxy)

    async def think(request, seen):
        choices = [{"message": {"content": "It began and"}, "finish_reason": "length"}]
        cut = {"choices": choices, "usage": {"prompt_tokens": 10, "total_tokens": 60, **usage}}
        return chat_answer("Done.") if seen.body["max_tokens"] > 500 else web.json_response(cut)

    provider.script = think
    assert driver.ask() == "Done."
    assert (driver.notes[0].input_tokens, driver.notes[0].output_tokens) == (10, 50)


@pytest.mark.parametrize(
    ("content", "finish", "outcome"),
    [
        ("It began and", "length", "cut_off"),
        (" \n", "stop", "empty"),
        (None, "stop", "empty"),
        ([{"type": "thinking", "thinking": []}, {"type": "text", "text": "Parts."}], "stop", "Parts."),
    ],
)
def test_only_a_whole_answer_counts(proxy, provider, content, finish, outcome):
    driver = Driver(proxy)

    async def answer(request, seen):
        return chat_answer(content, finish)

    provider.script = answer
    assert driver.ask() == outcome
    assert len(provider.seen) == 2 and driver.notes[0].input_tokens > 0


def test_a_usage_of_zeros_does_not_make_a_call_free(proxy, provider):
    async def answer(request, seen):
        usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        return web.json_response({"choices": [{"message": {"content": "Done."}}], "usage": usage})

    driver, provider.script, spent = Driver(proxy), answer, []
    assert driver.ask(on_spent=spent.append) == "Done."
    assert spent == [5]


def test_a_call_that_cannot_fit_is_not_made(proxy, provider):
    assert Driver(proxy).ask(prose(4200)) == "too_long"
    assert len(provider.seen) == 1


@pytest.mark.parametrize("key", ["sk-writer\n", None])
def test_each_key_goes_only_to_its_own_provider(start_proxy, provider, stopping, key):
    other = stopping(Provider(window=1024))
    other.listed = ["small"]
    proxy = start_proxy(writer={"url": other.url, "model": "small", "key": key})
    driver = Driver(proxy, "responses", {"api-key": "callers"})
    assert driver.ask() == "Noted." and driver.ask(prose(1200)) == "too_long"
    assert other.last.headers.get("Authorization") == (key and "Bearer sk-writer")
    assert "api-key" not in other.last.headers and other.last.path == "/v1/chat/completions"
    assert len(provider.seen) == len(other.seen) == 1
    assert other.url in driver.calls.describe() and "sk-writer" not in driver.calls.describe()


def test_a_key_needs_its_url():
    with pytest.raises(ValidationError, match="key needs url"):
        WriterSettings(key="sk-writer")


def test_no_helper_when_the_writer_is_off(start_proxy):
    driver = Driver(start_proxy(writer={"enabled": False}))
    assert driver.calls.helper(driver.exchange) is None


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_measuring_a_tokenizer_is_counted_and_needs_no_writer(start_proxy, provider, api):
    driver, provider.ratio = Driver(start_proxy(), api), 2
    assert driver.run(driver.calls.count(driver.exchange, prose(300))).result(30) == 2 * provider.last.tokens
    assert [(note.what, note.input_tokens) for note in driver.notes] == [("count", 2 * provider.last.tokens)]


def test_ollama_gets_the_only_limit_field_that_it_reads(proxy, provider):
    async def answer(request):
        return web.json_response(documents[request.path])

    documents = {
        "/v1/models": {"data": [{"id": "model", "owned_by": "library"}]},
        "/api/ps": {"models": [{"name": "model", "context_length": 4096}]},
    }
    provider.routes = dict.fromkeys(documents, answer)
    proxy.chat([user(prose(2000))], max_completion_tokens=100)
    count, _ = provider.seen
    assert {name: value for name, value in count.body.items() if "max" in name} == {"max_tokens": 1}


def test_a_refusal_of_the_operators_key_is_not_tried_again(start_proxy, provider):
    async def refuse(request, seen):
        return error(401, "Revoked.")

    driver = Driver(start_proxy(writer={"backoff": 0.01}, access={"upstream_key": "sk-held"}))
    provider.script = refuse
    assert (driver.ask(), len(provider.seen)) == ("bad_key", 2)


def test_a_call_that_outlasts_the_read_timeout_is_not_paid_for_again(start_proxy, provider):
    async def stall(request, seen):
        await asyncio.sleep(60)

    driver = Driver(start_proxy(writer={"backoff": 0.01}, timeouts={"read": 1}))
    provider.script = stall
    assert driver.ask() == "timeout"
    assert [bool(note.input_tokens) for note in driver.notes] == [True]
