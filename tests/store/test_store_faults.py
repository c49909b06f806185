"""A real proxy process, and a database that fails under it."""

import contextlib
import itertools
import os
import resource
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import postgres
from support.databases import POSTGRES_URL
from support.histories import assistant, user
from support.proxy import KEY, wait_for
from support.stores import as_user, count, holds, long_chat

ANN = as_user("ann")
on_sqlite = pytest.mark.parametrize("storage", [{}], ids=["sqlite"])


def health(proxy):
    report = proxy.http.get("/health").json()
    assert (report["status"] == "ok") == (report["database"] == "ok")
    return report["database"]


def remember(proxy, content):
    return proxy.post("/v1/memories", {"content": content}, ANN)


def remembered(proxy):
    contents, query = set(), {"limit": 100}
    while page := proxy.http.get("/v1/memories", params=query, headers=ANN).json()["data"]:
        contents |= {memory["content"] for memory in page}
        query["after"] = page[-1]["id"]
    return contents


def assert_chats_go_on(proxy, provider, name):
    """Folded, and append-only from memory."""
    history = long_chat(name)
    assert proxy.chat(history).headers["X-Context-Action"] == "compacted"
    sent = provider.last.items
    assert "[DONE]" in proxy.chat([*history, assistant("Yes."), user("Bye.")], stream=True).text
    assert provider.last.items[: len(sent)] == sent


def assert_recovers(proxy, provider, name):
    wait_for(lambda: health(proxy) == "ok")
    assert remember(proxy, "I sail.").is_success
    assert remembered(proxy) == {"I keep bees.", "I sail."}
    assert_chats_go_on(proxy, provider, name)
    assert not any(leak in proxy.log for leak in ("Traceback", KEY, name, "bees", "pg-password")), proxy.log


def test_kill_9_under_load_loses_no_acknowledged_memory(start_process, database):
    proxy, acknowledged, numbers = start_process(), [], itertools.count()

    def keep_calling(call):
        with contextlib.suppress(httpx.TransportError):
            for number in numbers:
                call(number)

    def add(number):
        if remember(proxy, content := f"Locker {number} is mine.").is_success:
            acknowledged.append(content)

    def chat(number):
        assert proxy.responses(long_chat("Rowan", number)).status_code == 200

    with ThreadPoolExecutor(6) as pool:
        callers = [pool.submit(keep_calling, call) for call in (add, add, add, add, chat, chat)]
        try:
            wait_for(lambda: len(acknowledged) > 40 and count(database, "chain_links") > 1, 60)
        finally:
            proxy.process.kill()
    assert not any(caller.exception() for caller in callers)
    restarted = start_process()
    assert remembered(restarted) >= set(acknowledged) and health(restarted) == "ok"
    database.run(database.backend.verify)


@on_sqlite
def test_a_locked_file(start_process, provider, database):
    proxy = start_process()
    remember(proxy, "I keep bees.")
    with contextlib.closing(sqlite3.connect(database.location, timeout=30)) as other:
        other.execute("BEGIN EXCLUSIVE")
        wait_for(lambda: health(proxy) == "locked")
        assert_chats_go_on(proxy, provider, "Rowan")
        assert remembered(proxy) == {"I keep bees."}
        refused = remember(proxy, "I ski.")
        assert refused.status_code == 503 and "locked" in refused.text
    assert_recovers(proxy, provider, "Rowan")
    assert holds(database, "Rowan")


@on_sqlite
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk(start_process, provider, database):
    """A limit on the size of files fails the same writes, and takes no privileges."""
    proxy = start_process()
    remember(proxy, "I keep bees.")
    unlimited = resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE)
    room = os.path.getsize(f"{database.location}-wal") + 50_000
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))
    seeds = itertools.count()
    wait_for(lambda: proxy.responses(long_chat("Hazel", next(seeds))).raise_for_status() and health(proxy) != "ok")
    assert_chats_go_on(proxy, provider, "Rowan")
    assert health(proxy) == "full or read-only" and remembered(proxy) == {"I keep bees."}
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert_recovers(proxy, provider, "Rowan")
    assert holds(database, "Rowan")
    database.run(database.backend.verify)


@on_sqlite
@pytest.mark.parametrize("part", ["header", "one table"])
def test_a_corrupt_file_is_reported_and_kept(start_process, provider, database, part):
    query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'chain_items'"
    table_at = database.run(lambda connection: connection.exec_driver_sql(query).scalar())
    database.close()
    with open(database.location, "r+b") as file:
        file.seek(offset := 0 if part == "header" else table_at)
        file.write(b"\xff" * 100)
    proxy = start_process()
    wait_for(lambda: health(proxy) == "damaged")
    assert_chats_go_on(proxy, provider, "Rowan")
    refused = remember(proxy, "I ski.")
    assert refused.status_code == 503 and "restore a backup" in refused.text
    assert health(proxy) == "damaged" and proxy.log.count("ERROR") == 1
    with open(database.location, "rb") as file:
        assert file.read()[offset:].startswith(b"\xff" * 100)


@on_sqlite
def test_nothing_is_stored_under_a_salt_that_was_made_up_at_the_start(start_proxy, database, tmp_path):
    database.secret("salt")
    database.close()
    (folder := tmp_path / "data").rename(unmounted := tmp_path / "unmounted")
    folder.write_text("in the way")
    proxy = start_proxy()
    assert health(proxy) == "unreachable"
    folder.unlink()
    unmounted.rename(folder)
    wait_for(lambda: health(proxy) == "replaced")
    assert "Restart contextfold" in remember(proxy, "I ski.").text
    assert count(database, "memories") == 0


@pytest.mark.skipif(not (POSTGRES_URL and postgres.programs()), reason="needs TEST_POSTGRES_URL and initdb")
@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_postgres_restarting(start_process, provider, stopping, fault):
    server = stopping(postgres.PostgresServer())
    proxy = start_process(env={"CONTEXTFOLD_STORAGE__URL": server.url})
    assert remember(proxy, "I keep bees.").is_success
    server.crash() if fault == "crash" else server.signal(signal.SIGSTOP)
    assert_chats_go_on(proxy, provider, "Rowan")
    wait_for(lambda: health(proxy) == "unreachable")
    assert remember(proxy, "I ski.").status_code == 503
    server.start() if fault == "crash" else server.signal(signal.SIGCONT)
    assert_recovers(proxy, provider, "Rowan")


def test_a_stuck_writer_drops_what_exceeds_its_queue_and_says_so(start_proxy):
    proxy, release = start_proxy(storage={"queue_length": 3}), threading.Event()
    proxy.services.writer.submit(release.wait, 60)
    with ThreadPoolExecutor(6) as pool:
        assert {reply.status_code for reply in pool.map(proxy.responses, "abcdef")} == {200}
    report = proxy.http.get("/health").json()
    release.set()
    assert report["status"] == "degraded" and report["writes"]["waiting"] == 3 and report["writes"]["dropped"] >= 4
