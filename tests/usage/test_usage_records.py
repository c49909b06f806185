import asyncio
import threading

import pytest
from aiohttp import web
from sqlalchemy import select
from support.histories import assistant, chatter, step, system, tool, user
from support.provider import error, event, stream
from support.proxy import KEY, wait_for
from support.usage import IMAGE, conversation_of, note, read, record_of

from proxy.store.tables import usage as tables

LONG = [system("Be brief."), *chatter(12_000), user("Hello?")]


def answering(response):
    async def script(request, seen):
        return response()

    return script


@pytest.mark.parametrize("send", ["chat", "responses"])
def test_a_record_agrees_with_the_headers(proxy, send):
    reply = getattr(proxy, send)(LONG)
    record, headers = record_of(proxy, reply), reply.headers
    estimate = record["estimate"]
    assert estimate["categories"] == {
        name: int(headers.get(f"X-Context-Tokens-{name}", 0))
        for name in "system tools mcp skills conversation summaries recalled memories other".split()  # noqa: SIM905
    }
    assert estimate["total"] == int(headers["X-Context-Tokens-Total"])
    assert estimate["original"] == int(headers["X-Context-Tokens-Original"]) > 12_000
    assert f"summarised={record['coverage']['summarised']:.2f}" in headers["X-Context-Coverage"]
    assert record["window"] == {"tokens": 4096, "source": "upstream"}
    facts = [record[name] for name in ("api", "model", "status", "outcome", "action", "new_fold", "task")]
    assert facts == [send, "model", 200, "completed", "compacted", True, False]


def test_the_spans_cover_the_history_and_end_with_what_was_sent_whole(proxy, provider):
    record = record_of(proxy, proxy.chat(LONG))
    messages, spans = record["messages"], record["spans"]
    assert messages["total"] == len(LONG) - 1 == messages["whole"] + messages["summarised"] + messages["indexed"]
    assert spans[0]["kind"] == "summarised"
    assert spans[-1]["kind"] == "whole"
    assert messages["whole"] == sum(message["content"] in provider.last.text for message in LONG[-messages["whole"] :])
    assert 0 < record["estimate"]["original"] - sum(span["tokens"] for span in spans) < 20  # the system prompt


def test_the_estimate_and_the_providers_count_stand_apart(proxy, provider):
    counted = {"prompt_tokens": 900, "completion_tokens": 70, "prompt_tokens_details": {"cached_tokens": 600}}
    provider.script = answering(lambda: web.json_response({"choices": [], "usage": counted}))
    record = record_of(proxy, proxy.chat([user("Hello?")]))
    assert record["usage"] == {"input_tokens": 900, "cached_tokens": 600, "output_tokens": 70}
    assert record["estimate"]["total"] < 20
    assert read(proxy, "totals")["totals"]["cache_reuse"] == pytest.approx(2 / 3, abs=1e-4)


def test_a_streams_speed_is_taken_from_its_first_token(proxy, provider):
    text = event({"choices": [{"delta": {"content": "Hi"}}]})
    end = event({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 50}}) + b"data: [DONE]\n\n"
    provider.script = lambda request, seen: stream(request, 0.1, text, 0.3, end)
    timing = record_of(proxy, proxy.chat([user("Hello?")], stream=True))["timing"]
    assert 100 <= timing["first_token_ms"] < timing["total_ms"] >= 400
    writing = (timing["total_ms"] - timing["first_token_ms"]) / 1000
    assert timing["tokens_per_second"] == pytest.approx(50 / writing, rel=0.02)


def test_no_text_or_key_is_stored(proxy, database):
    record_of(proxy, proxy.chat([*LONG, assistant("Yes."), user("My PIN is zebra")], {"X-Context-User": "marguerite"}))
    names = (tables.usage_requests, tables.usage_conversations, tables.usage_hours, tables.usage_work)
    stored = repr(database.run(lambda c: [c.execute(select(table)).all() for table in names]))
    assert "compacted" in stored
    assert not [word for word in ("zebra", "brief", "lantern", "marguerite", KEY) if word in stored]


def test_an_image_makes_the_estimate_partial(proxy):
    assert record_of(proxy, proxy.chat([user([IMAGE])]))["estimate"]["partial"]


def test_any_model_name_is_stored(proxy):
    assert record_of(proxy, proxy.chat([user("Hi")], model="a\0\ud800é"))["model"] == "a\0?é"


def test_a_conversation_shows_the_last_step_of_a_tool_loop(proxy):
    history = [user("Fix the build.")]
    for number in range(3):
        history += step(f"call{number}")
        reply = proxy.chat(history, tools=[tool("bash")])
    shown = conversation_of(proxy, reply)
    assert shown["latest"]["id"] == reply.headers["X-Context-Request-Id"]
    assert shown["latest"]["usage"]["input_tokens"] == reply.json()["usage"]["prompt_tokens"]
    assert (len(shown["turns"]), len(shown["branches"]), shown["totals"]["requests"]) == (3, 1, 3)


@pytest.mark.parametrize(
    ("response", "outcome", "status"),
    [
        (lambda: error(500, "Down."), "failed", 500),
        (lambda: web.json_response({"error": {"message": "Down."}}), "failed", 200),
        (lambda: web.json_response({"choices": []}), "completed", 200),
        (lambda: web.json_response({"choices": [], "usage": {"prompt_tokens": 0}}), "completed", 200),
    ],
)
def test_no_older_figure_stands_in_for_a_missing_one(proxy, provider, response, outcome, status):
    assert conversation_of(proxy, proxy.chat([user("One")]))["latest"]["usage"]
    provider.script = answering(response)
    shown = conversation_of(proxy, proxy.chat([user("One"), assistant("Noted."), user("Two")]))
    for latest in (shown["latest"], read(proxy, "conversations")["data"][0]["latest"]):
        assert (latest["outcome"], latest["status"], latest["usage"]) == (outcome, status, None)


def test_our_own_refusal_is_recorded_and_saves_nothing(proxy):
    proxy.chat([user("One")])
    record = record_of(proxy, proxy.chat([system("word " * 6000), user("One")]))
    assert (record["outcome"], record["status"], record["spans"]) == ("refused", 400, [])
    totals = read(proxy, "totals")["totals"]
    assert (totals["requests"], totals["failures"], totals["saved_tokens"]) == (2, 1, 0)


def test_a_client_that_hangs_up_leaves_an_interrupted_record(proxy, provider):
    provider.script = lambda request, seen: stream(request, event({"choices": [{"delta": {"content": "Hi"}}]}), 30)
    body = {"model": "model", "messages": [user("Hi")], "stream": True}
    with proxy.http.stream("POST", "/v1/chat/completions", json=body) as reply:
        next(reply.iter_bytes())
    assert record_of(proxy, reply)["outcome"] == "interrupted"


def test_nothing_is_stored_for_a_caller_whom_the_provider_never_accepted(proxy, provider):
    provider.script = answering(lambda: error(401, "Bad key."))
    proxy.chat([user("Hi")])
    wait_for(lambda: 'status="401"' in proxy.http.get("/metrics").text)
    assert read(proxy, "conversations")["data"] == []
    assert read(proxy, "totals")["totals"]["requests"] == 0


def test_a_named_clients_first_failure_is_stored(start_proxy, provider):
    proxy = start_proxy(access={"keys": {"team": (key := "k" * 32)}})
    proxy.http.headers["Authorization"] = f"Bearer {key}"
    provider.script = answering(lambda: error(500, "Down."))
    assert record_of(proxy, proxy.chat([user("Hi")]))["outcome"] == "failed"


def test_a_request_that_ends_late_does_not_replace_a_newer_one(proxy, provider):
    released, replies = threading.Event(), []

    async def hold_the_first(request, seen):
        if len(seen.items) == 1:
            await asyncio.to_thread(released.wait, 30)

    provider.script = hold_the_first
    slow = threading.Thread(target=lambda: replies.append(proxy.chat([user("One")])))
    slow.start()
    wait_for(lambda: provider.seen)
    newer = record_of(proxy, proxy.chat([user("One"), assistant("Noted."), user("Two")]))
    released.set()
    slow.join()
    assert conversation_of(proxy, replies[0])["latest"]["id"] == newer["id"]
    assert read(proxy, "conversations")["data"][0]["latest"]["id"] == newer["id"]


def test_a_title_call_is_not_the_chats_turn(proxy):
    chat = {"X-Context-Conversation": "chat"}
    turn = proxy.chat([user("One")], chat)
    title = proxy.chat([user("### Task:\nGenerate a concise title")], chat)
    record_of(proxy, proxy.chat([user("### Task:\nGenerate 1-3 broad tags")]))
    shown = conversation_of(proxy, title)
    assert [one["id"] for one in shown["turns"]] == [shown["latest"]["id"]] == [turn.headers["X-Context-Request-Id"]]
    assert [one["id"] for one in read(proxy, "conversations")["data"]] == [shown["id"]]
    assert [one["task"] for one in read(proxy, f"conversations/{shown['id']}/requests")["data"]] == [True, False]
    assert read(proxy, "totals")["totals"]["tasks"] == 2


def test_an_unknown_window_stays_unknown_under_later_settings(start_proxy, provider):
    provider.listed = []
    before = start_proxy()
    record = record_of(before, reply := before.chat([user("Hello?")]))
    assert record["window"] == {"tokens": None, "source": "unknown"}
    assert record["estimate"]["total"] > 0 < record["usage"]["input_tokens"]
    before.stop()
    after = start_proxy(window=8192)
    assert record_of(after, reply) == record
    assert conversation_of(after, reply)["latest"]["window"]["tokens"] is None
    assert len(provider.seen) == 1


def test_our_own_work_is_shown_with_its_turn_its_conversation_and_the_totals(proxy):
    first = proxy.chat([user("One")])
    note(proxy, first, "call", "summary", input_tokens=500, output_tokens=40)
    note(proxy, first, "call", "summary", "timeout")
    second = proxy.chat([user("One"), assistant("Noted."), user("Two")])
    note(proxy, second, "call", "summary", input_tokens=100, output_tokens=2)
    note(proxy, second, "memory", "added", count=2)

    def lines(answer):
        return [(w["what"], w["failure"], w["count"], w["input_tokens"], w["output_tokens"]) for w in answer["work"]]

    failed, added = ("summary", "timeout", 1, 0, 0), ("added", None, 2, 0, 0)
    assert lines(record_of(proxy, first)) == [("summary", None, 1, 500, 40), failed]
    assert lines(record_of(proxy, second)) == [("summary", None, 1, 100, 2), added]
    everything = [("summary", None, 2, 600, 42), failed, added]
    assert lines(conversation_of(proxy, second)) == lines(read(proxy, "totals")) == everything


def test_memory_operations_are_handed_over_once(proxy):
    reply = proxy.chat([user("One")])
    note(proxy, reply, "memory", "added", count=2)
    note(proxy, reply, "summary", "written")
    scope = note(proxy, reply, "memory", "added", "timeout")
    take = proxy.services.usage.take_memory_operations
    assert take(scope._replace(owner="another")) == {}
    assert [take(scope), take(scope)] == [{"added": 2, "failed": 1}, {}]
