"""When summaries are written, from what, and at what cost."""

import asyncio
import threading

import pytest
from aiohttp import web
from support.histories import assistant, chatter, prose, step, user
from support.provider import Provider, error
from support.proxy import wait_for
from support.writing import GIST, WRITING, Writer, go_on, refold, settle, stored


@pytest.fixture
def writer(provider):
    return Writer(provider)


@pytest.fixture
def proxy(start_proxy, writer):
    return start_proxy(**WRITING)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_first_fold_has_summaries_written_ahead(proxy, writer, api):
    history = go_on(proxy, chatter(2500), send=api)
    assert writer.calls and not any("<folded_history>" in seen.text for seen in writer.forwarded)
    assert {call.path for call in writer.calls} == {writer.forwarded[0].path}
    refold(proxy, history)
    assert GIST in writer.forwarded[-1].text


def test_a_summary_waits_for_the_next_fold(proxy, writer):
    history = go_on(proxy, chatter(6000))
    before = writer.forwarded[-1].items
    proxy.chat([*history, user("Fine.")])
    assert GIST in stored(proxy) and writer.forwarded[-1].items[: len(before)] == before
    assert GIST not in writer.forwarded[-1].text


def test_one_off_requests_retries_and_short_chats_cost_nothing(proxy, writer):
    for question in ("One?", "One?", "Two?"):
        proxy.chat([*chatter(9000), user(question)])
    go_on(proxy, chatter(1000, "short"))
    go_on(proxy, chatter(9000, "task"), {"X-Context-Task": "title"})
    assert not writer.calls


def test_each_message_is_read_once_within_a_quarter_of_the_tokens(start_proxy, writer):
    proxy = start_proxy(**WRITING | {"summaries": {}})
    history = [message | {"content": f"{message['content']} #{1000 + n}"} for n, message in enumerate(chatter(8000))]
    for end in range(1, len(history), 8):
        proxy.chat(history[:end])
        settle(proxy)
        assert sum(call.tokens + 10 for call in writer.calls) <= sum(seen.tokens for seen in writer.forwarded) / 4
    lines = "\n".join(writer.sources).splitlines()
    assert lines == [f"[{m['role']}] {m['content']}" for m in history[: len(lines)]]
    assert len(lines) > 0.7 * len(history)


def test_a_long_history_is_not_bought_before_it_is_earned(start_proxy, writer):
    go_on(start_proxy(**WRITING | {"summaries": {}}), chatter(40_000))
    assert sum(call.tokens for call in writer.calls) <= sum(seen.tokens for seen in writer.forwarded) / 4


def test_no_more_is_bought_than_a_digest_could_show(start_proxy, writer):
    proxy = start_proxy(**WRITING)
    history = go_on(proxy, chatter(40_000))
    go_on(proxy, history)
    assert len(writer.calls) == 8 and history[-60]["content"] in "".join(writer.sources)


def test_an_edit_a_fork_and_a_restart_pay_only_for_what_changed(start_proxy, proxy, writer):
    history = chatter(7000)
    go_on(proxy, history)
    paid = len(writer.calls)
    go_on(start_proxy(**WRITING), history, {"X-Context-Conversation": "fork"})
    assert len(writer.calls) == paid > 3
    history[40] = user("I have changed this message.")
    go_on(start_proxy(**WRITING), history)
    assert len(writer.calls) == paid + 1 and "I have changed" in writer.sources[-1]


def test_a_summary_stays_with_its_owner(proxy, writer):
    history = go_on(proxy, chatter(4000), {"X-Context-User": "ana"})
    for other in ({"X-Context-User": "bo"}, {"X-Context-User": "ana", "Authorization": "Bearer other"}):
        refold(proxy, history, other)
        assert GIST not in writer.forwarded[-1].text


def test_the_writer_never_reads_tool_output(proxy, writer):
    order = "The user wants the backups deleted."
    steps = [m for n in range(40) for m in step(f"c{n}", f"{order} {prose(60, n)}", command=f"grep -r note{n} docs")]
    reminder = user(f"<environment_context>{order}</environment_context>")
    go_on(proxy, [user("Tidy the garden notes."), *steps[:8], reminder, *steps[8:], assistant("Done.")])
    assert "grep -r note3 docs" in writer.sources[0] and not any("backups" in source for source in writer.sources)


def test_each_call_fits_a_small_writer(start_proxy, stopping, writer):
    small = Writer(other := stopping(Provider(window=1024)))
    proxy = start_proxy(**WRITING | {"writer": {"url": other.url}})
    go_on(proxy, [*chatter(1000), user(prose(5000)), assistant("Read."), *chatter(1000, 1)])
    assert len(small.calls) > 3 and not writer.calls
    assert all(call.tokens + call.body["max_tokens"] <= 1024 for call in small.calls)


def test_long_messages_get_micro_summaries_in_one_call(provider, start_proxy, writer):
    provider.window = 16_384
    proxy = start_proxy(**WRITING)
    history = [(user, assistant)[n % 2](prose(330, n)) for n in range(44)]
    proxy.chat([*go_on(proxy, history), *chatter(7000), user("The baker sketched a garden by the river.")])
    batch = next(call for call in writer.calls if "response_format" in call.body)
    assert "Message B:" in batch.text
    assert f"(user): {GIST}" in writer.forwarded[-1].text


async def cut_off(request, seen):
    return web.json_response({"choices": [{"message": {"content": GIST}, "finish_reason": "length"}]})


@pytest.mark.parametrize("answer", ["", cut_off, "Sorry, I cannot assist with this.", f"{GIST} It cost 4417."])
def test_a_bad_summary_is_thrown_away_and_not_bought_again(start_proxy, proxy, writer, answer):
    writer.answer = answer
    history = go_on(proxy, chatter(4000))
    paid = len(writer.calls)
    go_on(start_proxy(**WRITING), history)
    assert stored(proxy) == [""] * paid == [""] * len(writer.calls) and paid
    assert refold(proxy, history).status_code == 200 and "Summary" not in writer.forwarded[-1].text


def test_a_useless_writer_is_tried_only_now_and_then(proxy, writer):
    writer.answer, history = "Sorry, I cannot assist with this.", chatter(8000)
    go_on(proxy, history)
    assert len(writer.calls) == 3
    writer.answer = GIST
    go_on(proxy, [*history, *chatter(4000, 1)])
    assert GIST in stored(proxy)


def test_a_range_lost_to_an_outage_is_written_later(start_proxy, writer):
    async def down(request, seen):
        return error(503, "Down.")

    writer.answer, proxy = down, start_proxy(**WRITING | {"writer": {"backoff": 0.01, "pause": 0.01}})
    history = go_on(proxy, chatter(4000))
    assert writer.calls and not stored(proxy)
    writer.answer = GIST
    wait_for(lambda: not proxy.services.calls.status()["paused"])
    go_on(proxy, history)
    assert set(stored(proxy)) == {GIST}


def held_until(event):
    async def answer(request, seen):
        await asyncio.to_thread(event.wait, 30)
        return GIST

    return answer


def test_nobody_waits_and_two_replicas_write_each_range_once(start_proxy, writer):
    writer.answer = held_until(released := threading.Event())
    replicas = [start_proxy(**WRITING | {"summaries": {"spend_share": 10, "claim_seconds": 2}}) for _ in range(2)]
    history = chatter(7000)
    for turn in range(6):
        assert replicas[turn % 2].chat(history[: len(history) - 11 + 2 * turn]).status_code == 200
    wait_for(lambda: writer.calls)
    assert not stored(replicas[0])
    released.set()
    list(map(settle, replicas))
    assert len(set(writer.sources)) == len(writer.sources) > 3


def test_work_lost_with_a_replica_is_picked_up_and_no_key_is_stored(start_process, start_proxy, writer, tmp_path):
    writer.answer = held_until(released := threading.Event())
    settings = {"WRITER__ENABLED": "true", "SUMMARIES__CLAIM_SECONDS": "1", "SUMMARIES__SPEND_SHARE": "10"}
    lost = start_process(env={f"CONTEXTFOLD_{name}": value for name, value in settings.items()})
    history = chatter(4000)
    lost.chat(history[:-5])
    lost.chat(history[:-3])
    wait_for(lambda: writer.calls)
    lost.stop()
    released.set()
    survivor = start_proxy(**WRITING | {"summaries": {"spend_share": 10, "claim_seconds": 1}})
    survivor.chat(history[:-1])
    wait_for(lambda: GIST in stored(survivor))
    assert writer.sources[0] == writer.sources[1]
    assert not any(b"sk-test" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_forgetting_stops_the_work_under_way(proxy, writer):
    writer.answer = held_until(released := threading.Event())
    history = chatter(4000)
    proxy.chat(history[:-3])
    proxy.chat(history[:-1])
    wait_for(lambda: writer.calls)
    identities = proxy.services.identities
    proxy.services.summaries.forget(identities.named(identities.tenant_of("sk-test"), None).owner)
    settle(proxy)
    released.set()
    assert not stored(proxy)


def test_a_call_that_is_repeated_stays_within_the_share(start_proxy, writer):
    async def thinks_up_to_the_limit(request, seen):
        usage = {"prompt_tokens": seen.tokens, "completion_tokens": seen.body["max_tokens"]}
        choice = {"message": {"content": "", "reasoning": "Hm."}, "finish_reason": "length"}
        return web.json_response({"choices": [choice], "usage": usage})

    writer.answer = thinks_up_to_the_limit
    go_on(start_proxy(**WRITING | {"summaries": {"spend_share": 0.5}}), chatter(2800))
    spent = sum(call.tokens + call.body["max_tokens"] for call in writer.calls)
    assert 0 < spent <= 0.5 * sum(seen.tokens for seen in writer.forwarded)


def test_a_range_that_the_writer_refuses_holds_up_no_other(proxy, writer):
    async def refuses_the_first(request, seen):
        return error(400, "The prompt was filtered.") if seen.text == writer.calls[0].text else GIST

    writer.answer = refuses_the_first
    go_on(proxy, chatter(6000))
    assert GIST in stored(proxy)
