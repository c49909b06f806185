"""Starting and stopping the real command."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from support.histories import chatter, user
from support.provider import event, stream
from support.proxy import wait_for

HELLO = [user("Hello")]
WORD = event({"choices": [{"index": 0, "delta": {"content": "word"}}]})


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def workers_of(proxy):
    children = psutil.Process(proxy.process.pid).children()
    listening = (child for child in children if child.status() != psutil.STATUS_ZOMBIE and child.net_connections())
    return list(listening)


def held_until(released):
    async def script(request, seen):
        response = await stream(request, WORD)
        await asyncio.to_thread(released.wait, 120)
        await response.write(b"data: [DONE]\n\n")
        return response

    return script


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_lets_an_open_stream_finish(start_process, provider, workers):
    proxy, released = start_process("--workers", workers), threading.Event()
    wait_for(lambda: "vLLM with 1 model" in proxy.log)
    assert "4,096 tokens" in proxy.log and proxy.log.count("Base URL") == 1
    provider.script = held_until(released)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(proxy.chat, HELLO, stream=True)
        wait_for(lambda: provider.seen, 90)
        proxy.process.terminate()
        wait_for(lambda: not is_listening(proxy.port), 90)
        released.set()
        assert answer.result().content == WORD + b"data: [DONE]\n\n"
    proxy.process.wait(60)
    assert "Traceback" not in proxy.log


def test_sigterm_cuts_what_outlasts_the_limit(start_process, provider):
    async def endless(request, seen):
        return await (stream(request, WORD, 600) if seen.body.get("stream") else asyncio.sleep(600))

    proxy, provider.script = start_process(env={"CONTEXTFOLD_TIMEOUTS__SHUTDOWN": "1"}), endless
    with ThreadPoolExecutor() as pool:
        streamed, whole = pool.submit(proxy.chat, HELLO, stream=True), pool.submit(proxy.chat, HELLO)
        wait_for(lambda: len(provider.seen) == 2)
        proxy.process.terminate()
        proxy.process.wait(60)
        assert isinstance(streamed.exception(), httpx.RemoteProtocolError)
        assert (whole.result().status_code, whole.result().json()["error"]["code"]) == (503, "shutting_down")
    assert "Traceback" not in proxy.log


def test_workers_share_folds_and_stop_with_their_parent(start_process, provider):
    proxy, history = start_process("--workers", 2), [*chatter(9000), user("And then?")]
    proxy.http.headers["Connection"] = "close"
    first, second = wait_for(lambda: len(found := workers_of(proxy)) == 2 and found, 90)
    for asleep in (first, second):
        asleep.suspend()
        try:
            assert proxy.chat(history).headers["X-Context-Action"] == "compacted"
        finally:
            asleep.resume()
        history += [*chatter(100, asleep.pid)[1:], user("Go on.")]
    earlier, later = (seen.items for seen in provider.seen)
    assert later[: len(earlier)] == earlier
    proxy.process.kill()
    wait_for(lambda: not is_listening(proxy.port), 60)
