"""How many calls run, what follows a failure, and who goes first."""

import asyncio
import threading
import time

import pytest
from aiohttp import web
from support.calling import Driver
from support.histories import prose, user
from support.provider import error
from support.proxy import wait_for

from proxy.models.turns import TURNS_BETWEEN


@pytest.fixture
def proxy(start_proxy):
    return start_proxy(writer={"backoff": 0.01, "queue": 2})


def own_calls(provider):
    return [seen for seen in provider.seen if "Own call." in seen.text]


def answer_own(provider, answer):
    async def script(request, seen):
        return await answer() if "Own call." in seen.text else None

    provider.script = script


def refuse(provider, status, times, headers=None):
    async def answer():
        return error(status, "No.", headers=headers) if len(own_calls(provider)) <= times else None

    answer_own(provider, answer)


def hold(provider):
    """Own calls are answered once the event is set."""
    released = threading.Event()

    async def answer():
        while not released.is_set():  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.01)

    answer_own(provider, answer)
    return released


def test_six_calls_at_most_with_a_place_kept_for_a_waiting_request(proxy, provider):
    driver, released = Driver(proxy), hold(provider)
    calls = [driver.start() for _ in range(9)]
    wait_for(lambda: len(own_calls(provider)) == 5)
    assert driver.ask("Urgent.", urgent=True) == "Noted."
    calls += [driver.start(urgent=True) for _ in range(3)]
    wait_for(lambda: len(own_calls(provider)) == 6)
    time.sleep(0.2)
    assert len(own_calls(provider)) == 6
    released.set()
    assert {call.result(30) for call in calls} == {"Noted."}


def test_the_queue_is_bounded_and_takes_each_task_once(proxy):
    driver = Driver(proxy)

    async def spawn():
        return [driver.calls.spawn(key, asyncio.Event().wait) for key in "aabc"]

    assert driver.run(spawn()).result(30) == [True, False, True, False]


def test_a_passing_fault_is_tried_again_and_each_try_is_counted(proxy, provider):
    driver = Driver(proxy)
    refuse(provider, 503, 2)
    assert driver.ask() == "Noted."
    assert [note.failure for note in driver.notes] == ["server_error", "server_error", None]


def test_the_breaker_opens_and_closes(start_proxy, provider):
    driver = Driver(start_proxy(writer={"backoff": 0.01, "pause": 1.5}))
    refuse(provider, 500, 3)
    assert (driver.ask(), driver.ask()) == ("server_error", "paused")
    assert len(own_calls(provider)) == 3 and driver.calls.status()["paused"] == {"server_error": 1}
    wait_for(lambda: driver.ask() == "Noted.")


def test_a_bad_key_is_not_tried_again_and_stops_no_other_key(proxy, provider):
    bad, good = Driver(proxy), Driver(proxy, headers={"Authorization": "Bearer other"})
    refuse(provider, 401, 1)
    assert (bad.ask(), bad.ask(), good.ask()) == ("bad_key", "paused", "Noted.")
    assert len(own_calls(provider)) == 2


def test_a_429_pauses_for_the_time_that_it_names(proxy, provider):
    driver, began = Driver(proxy), time.monotonic()
    refuse(provider, 429, 1, {"Retry-After": "0.5"})
    assert driver.ask() == "Noted."
    assert 0.5 <= time.monotonic() - began < 30 and len(own_calls(provider)) == 2


def test_a_429_to_the_caller_pauses_that_key_alone(proxy, provider):
    limited, other = Driver(proxy), Driver(proxy, headers={"Authorization": "Bearer other"})

    async def limit(request, seen):
        return error(429, "Slow down.") if "Hi." in seen.text else None

    provider.script = limit
    proxy.chat([user("Hi.")])
    wait_for(lambda: limited.calls.status()["paused"])
    assert (limited.ask(urgent=True), other.ask()) == ("rate_limited", "Noted.")
    assert len(own_calls(provider)) == 1


def test_a_stalled_call_ends(start_proxy, provider):
    driver = Driver(start_proxy(writer={"timeout": 0.1}))
    hold(provider)
    assert driver.ask() == "timeout"


def test_a_smaller_window_is_learned_from_a_refusal(start_proxy, provider):
    driver = Driver(start_proxy(window=100_000, writer={}))
    assert driver.ask(prose(5000)) == driver.ask(prose(4500)) == "too_long"
    assert len(provider.seen) == 2


def test_an_overflow_of_the_room_to_think_leaves_most_of_that_room(proxy, provider):
    async def think(request, seen):
        return await provider.reply(request, seen, "<think>Hm.</think> Done.") if "Think." in seen.text else None

    provider.window, provider.ratio = 2048, 1.2
    driver, provider.script = Driver(proxy), think
    assert [driver.ask(prompt) for prompt in ("Think.", prose(600), prose(600))] == ["Done.", "too_long", "Noted."]
    assert provider.last.body["max_tokens"] > 1000


@pytest.fixture
def llama_cpp(provider):
    async def models(request):
        return web.json_response({"data": [{"id": "model", "owned_by": "llamacpp", "meta": {"n_ctx": 4096}}]})

    provider.routes["/v1/models"] = models
    return provider


def test_a_call_on_a_one_slot_server_gives_way_to_a_request(start_proxy, llama_cpp):
    proxy = start_proxy(writer={"idle": 0.05})
    driver, released = Driver(proxy), hold(llama_cpp)
    calls = [driver.start(), driver.start()]
    wait_for(lambda: own_calls(llama_cpp))
    time.sleep(0.1)
    assert len(own_calls(llama_cpp)) == 1
    proxy.chat([user("Me first.")])
    assert driver.notes[0].failure == "gave_way"
    released.set()
    assert {call.result(30) for call in calls} == {"Noted."}


def test_a_live_chat_keeps_its_cache_for_many_turns(start_proxy, llama_cpp):
    proxy = start_proxy(writer={"idle": 0.2})
    driver = Driver(proxy)
    driver.ask()
    proxy.chat(turn := [user(prose(700))])
    waiting = driver.start()
    time.sleep(0.5)
    for _ in range(TURNS_BETWEEN - 1):
        assert not waiting.done()
        proxy.chat(turn)
    assert waiting.result(30) == "Noted."
