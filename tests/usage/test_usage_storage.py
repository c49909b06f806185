import sqlite3
import time
from functools import partial

import msgspec
from sqlalchemy import func, select, update
from support.histories import user
from support.proxy import wait_for
from support.usage import admin, caller_of, note, read, record_of, sample

from proxy.store.tables import usage as tables
from proxy.store.usage_sample import Work, WorkCounts
from proxy.store.usage_writes import add_samples, add_work
from proxy.usage import backlog

DAY = 24 * 3600


def rows(database, table):
    return database.run(lambda connection: connection.scalar(select(func.count()).select_from(table)))


def test_a_repeated_or_late_sample_changes_no_latest_figure(proxy, database):
    owner, now = caller_of(proxy).owner, time.time()
    older, newer = sample(owner, at=now - 9), sample(owner, at=now)
    for batch in ([newer, newer], [older], [older, newer]):
        database.run(partial(add_samples, samples=batch))
    (shown,) = read(proxy, "conversations")["data"]
    assert shown["latest"]["id"] == newer.id
    assert shown["totals"]["requests"] == read(proxy, "totals")["totals"]["requests"] == 2


def test_a_record_in_the_first_releases_layout_keeps_its_meaning(proxy, database):
    stored = ["chat", "m", 200, "completed", "compacted", [], [1, 2, 3, 4, 5, 6, 7, 8, 9], 900, False, [0.5, 0.3, 0.2]]
    stored += [4096, "config", [50, 30, 20], 0.01, 0.5, 2.5, True, 6, [[2, 1, 9], [1, 2, 9], [0, 3, 9]], [7]]
    database.run(partial(add_samples, samples=[one := sample(caller_of(proxy).owner)]))
    database.run(lambda c: c.execute(update(tables.usage_requests).values(figures=msgspec.msgpack.encode(stored))))
    record = read(proxy, f"requests/{one.id}")
    assert record["estimate"]["categories"] == {
        "system": 1,
        "tools": 2,
        "mcp": 3,
        "skills": 4,
        "conversation": 5,
        "summaries": 6,
        "recalled": 7,
        "memories": 8,
        "other": 9,
    }
    assert record["usage"] == {"input_tokens": 50, "cached_tokens": 30, "output_tokens": 20}
    assert record["coverage"] == {"verbatim": 0.5, "summarised": 0.3, "indexed": 0.2}
    assert record["messages"] == {"total": 6, "whole": 3, "summarised": 2, "indexed": 1}
    assert record["timing"] == {"planning_ms": 10, "first_token_ms": 500, "total_ms": 2500, "tokens_per_second": 10}


def test_a_forgotten_conversation_leaves_the_list_and_a_forgotten_user_the_totals(proxy):
    kept, gone = (record_of(proxy, proxy.chat([user(text)]))["conversation"] for text in ("One", "Two"))
    proxy.http.delete(f"/v1/context/conversations/{gone}").raise_for_status()
    assert [one["id"] for one in read(proxy, "conversations")["data"]] == [kept]
    proxy.http.delete("/v1/context/user").raise_for_status()
    assert (read(proxy, "conversations")["data"], read(proxy, "totals")["totals"]["requests"]) == ([], 0)
    assert read(proxy, "totals", admin(proxy))["totals"]["requests"] == 2


def test_replicas_write_unasked_and_add_up(start_proxy):
    one, other = start_proxy(), start_proxy()
    for proxy in (one, other):
        proxy.chat([user("Hi")])
    wait_for(lambda: read(one, "totals")["totals"]["requests"] == 2)
    assert [shown["totals"]["requests"] for shown in read(other, "conversations")["data"]] == [2]


def test_stopping_writes_what_is_waiting(proxy, database):
    proxy.chat([user("Hi")])
    proxy.stop()
    assert rows(database, tables.usage_requests) == 1


def test_old_records_and_totals_expire(start_proxy, database):
    proxy = start_proxy(usage={"keep_days": 7})
    owner, old, recent = caller_of(proxy).owner, time.time() - 8 * DAY, time.time() - 6 * DAY
    samples = [sample(owner, f"conv_{number % 3}", old + number) for number in range(2500)]
    database.run(partial(add_samples, samples=[*samples, sample(owner, "conv_0", recent)]))
    events = [Work(owner, "conv_0", at, "call", "summary", "", WorkCounts(1, 0, 0)) for at in (old, recent)]
    database.run(partial(add_work, events=events))
    proxy.services.usage.expire()
    assert [rows(database, table) for table in (tables.usage_requests, tables.usage_conversations)] == [1, 1]
    totals = read(proxy, "totals", admin(proxy), start_time=0)
    assert totals["totals"]["requests"] == totals["work"][0]["count"] == 1
    assert read(proxy, "conversations/conv_0")["work"][0]["count"] == 1


def test_beyond_the_limit_the_oldest_records_go_and_their_totals_stay(start_proxy, database):
    proxy = start_proxy(usage={"max_records": 3})
    samples = [sample(caller_of(proxy).owner, f"conv_{age}", time.time() - age) for age in range(10)]
    database.run(partial(add_samples, samples=samples))
    proxy.services.usage.expire()
    assert [one["id"] for one in read(proxy, "conversations")["data"]] == ["conv_0", "conv_1", "conv_2"]
    assert read(proxy, "totals")["totals"]["requests"] == 10


def test_a_forgotten_owners_waiting_records_are_not_written(proxy):
    reply = proxy.chat([user("Hi")])
    record_of(proxy, reply)
    usage = proxy.services.usage
    usage.close()  # from here on nothing is written unasked
    scope = note(proxy, reply, "memory", "added")
    usage.forget(scope.owner)
    assert (read(proxy, "totals")["work"], usage.take_memory_operations(scope)) == ([], {})


def test_replies_go_on_while_the_database_is_locked_and_the_newest_records_wait(start_proxy, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAITING", 3)
    proxy = start_proxy(storage={"url": None})
    record_of(proxy, proxy.chat([user("Hi")]))
    lock = sqlite3.connect(proxy.services.database.location, timeout=30)
    lock.execute("BEGIN IMMEDIATE")
    replies = [proxy.chat([user(f"Chat {number}")]) for number in range(5)]
    assert [reply.status_code for reply in replies] == [200] * 5
    wait_for(lambda: "contextfold_usage_dropped_total 2.0" in proxy.http.get("/metrics").text)
    wait_for(lambda: "contextfold_database_up 0.0" in proxy.http.get("/metrics").text)
    lock.close()
    assert [record_of(proxy, reply)["outcome"] for reply in replies[2:]] == ["completed"] * 3
    assert read(proxy, "totals")["totals"]["requests"] == 4
