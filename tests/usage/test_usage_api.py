import time
from functools import partial

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.histories import assistant, chatter, user
from support.proxy import wait_for
from support.usage import admin, caller_of, conversation_of, note, read, record_of, sample

from proxy.store.usage_writes import add_samples

HOUR, DAY = 3600, 24 * 3600
ANNA = {"X-Context-User": "anna"}


def store(proxy, samples):
    proxy.services.database.run(partial(add_samples, samples=samples))


def scrape(proxy):
    families = text_string_to_metric_families(proxy.http.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


@pytest.mark.parametrize("other", [{"X-Context-User": "ben"}, {}, ANNA | {"Authorization": "Bearer sk-other"}])
def test_no_other_user_or_tenant_sees_a_record(proxy, other):
    record = record_of(proxy, reply := proxy.chat([user("Hi")], ANNA))
    note(proxy, reply, "memory", "added")
    conversation = f"conversations/{record['conversation']}"
    for path in (f"requests/{record['id']}", conversation, f"{conversation}/requests"):
        assert proxy.http.get(f"/v1/context/{path}", headers=ANNA).status_code == 200
        assert proxy.http.get(f"/v1/context/{path}", headers=other).status_code == 404
    totals = read(proxy, "totals", other)
    assert (read(proxy, "conversations", other)["data"], totals["totals"]["requests"], totals["work"]) == ([], 0, [])
    for owner, status in ((caller_of(proxy, "anna").owner, 403), ("*", 400)):
        assert proxy.http.get("/v1/context/totals", params={"owner": owner}, headers=other).status_code == status


def test_the_admin_sees_everyone_or_one_owner(proxy):
    records = [record_of(proxy, proxy.chat([user("Hi")], headers)) for headers in (ANNA, {})]
    anna, as_admin = caller_of(proxy, "anna").owner, partial(read, proxy, headers=admin(proxy))
    assert [one["latest"]["id"] for one in as_admin("conversations")["data"]] == [records[1]["id"], records[0]["id"]]
    assert [one["owner"] for one in as_admin("conversations", owner=anna)["data"]] == [anna]
    assert as_admin(f"requests/{records[0]['id']}") == records[0]
    assert [as_admin("totals", **query)["totals"]["requests"] for query in ({}, {"owner": anna})] == [2, 1]
    as_anna = admin(proxy) | ANNA | {"X-Context-Tenant": caller_of(proxy).tenant}
    assert [one["owner"] for one in read(proxy, "conversations", as_anna)["data"]] == [anna]


def test_beyond_loopback_the_page_is_public_and_its_data_is_not(start_proxy):
    proxy = start_proxy(host="0.0.0.0", access={"admin_key": (key := "a" * 32)})  # it still listens on loopback
    del proxy.http.headers["Authorization"]
    assert [proxy.http.get(path).status_code for path in ("/dashboard", "/dashboard/main.js")] == [200, 200]
    for path in ("/metrics", "/v1/context", "/v1/context/conversations", "/v1/context/totals"):
        assert proxy.http.get(path).status_code == 401
        assert proxy.http.get(path, headers={"Authorization": f"Bearer {key}"}).status_code == 200


def test_only_the_pages_own_files_are_served(proxy):
    for name in ("missing.js", "dashboard.py", "..%2Fdashboard.py"):
        assert proxy.http.get(f"/dashboard/{name}").status_code == 404


@pytest.mark.parametrize("path", ["conversations", "conversations/conv_0/requests"])
def test_pages_miss_nothing_that_shares_a_time(proxy, path):
    owner, at = caller_of(proxy).owner, time.time()
    store(proxy, [sample(owner, f"conv_{number if path == 'conversations' else 0}", at) for number in range(7)])
    pages = [read(proxy, path, limit=3)]
    while pages[-1]["has_more"]:
        pages.append(read(proxy, path, limit=3, after=pages[-1]["last_id"]))
    assert [len(page["data"]) for page in pages] == [3, 3, 1]
    assert len({one["id"] for page in pages for one in page["data"]}) == 7


def test_totals_come_by_the_hour_or_the_day(proxy):
    owner, start = caller_of(proxy).owner, int(time.time()) // DAY * DAY - 3 * DAY
    store(proxy, [sample(owner, at=start + offset, original=250) for offset in (-1, 0, 10, HOUR, DAY, 2 * DAY)])
    totals = partial(read, proxy, "totals", start_time=start + 5, end_time=start + DAY + 5)

    def buckets(width):
        return [(one["start_time"] - start, one["requests"]) for one in totals(bucket_width=width)["buckets"]]

    assert buckets("1h") == [(0, 2), (HOUR, 1), (DAY, 1)]
    assert buckets("1d") == [(0, 3), (DAY, 1)]
    assert totals()["totals"] == {
        "requests": 4,
        "tasks": 0,
        "failures": 0,
        "folds": 0,
        "reported": 4,
        "cache_reuse": 0.4545,
        "original_tokens": 1000,
        "sent_tokens": 400,
        "saved_tokens": 600,
        "input_tokens": 440,
        "cached_tokens": 200,
        "output_tokens": 28,
    }


@pytest.mark.parametrize(
    ("path", "status", "param"),
    [
        ("conversations?limit=0", 400, "limit"),
        ("conversations?limit=101", 400, "limit"),
        ("conversations?after=conv_gone", 404, "after"),
        ("conversations/a%00b", 400, "conversation"),
        ("requests/ctx_gone", 404, None),
        ("totals?start_time=nan", 400, "start_time"),
        ("totals?start_time=1800000000000", 400, "start_time"),
        ("totals?start_time=9&end_time=1", 400, "start_time"),
        ("totals?bucket_width=1m", 400, "bucket_width"),
    ],
)
def test_a_bad_query_names_its_cause(proxy, path, status, param):
    answer = proxy.http.get(f"/v1/context/{path}")
    assert (answer.status_code, answer.json()["error"]["param"]) == (status, param)


def test_an_edit_starts_a_branch_with_figures_of_its_own(proxy):
    opening = [user("One"), assistant("Noted.")]
    histories = [opening[:1], [*opening, user("Two " * 50)], [*opening, user("Deux")]]
    first, two, deux = [record_of(proxy, reply := proxy.chat(history))["id"] for history in histories]
    three = record_of(proxy, reply := proxy.chat([*histories[1], assistant("Noted."), user("Three")]))["id"]

    def turns(**query):
        shown = conversation_of(proxy, reply, **query)
        assert [branch["id"] for branch in shown["branches"]] == [three, deux]
        assert shown["latest"] == shown["turns"][-1]
        return [turn["id"] for turn in shown["turns"]]

    assert turns() == turns(branch=two) == [first, two, three]
    assert turns(branch=deux) == [first, deux]


def test_a_change_of_model_is_flagged(proxy):
    reply = proxy.chat([user("One")])
    changed = [conversation_of(proxy, reply, **query)["model_changed"] for query in ({}, {"model": "another"})]
    assert changed == [False, True]
    reply = proxy.chat([user("One"), assistant("Noted."), user("Two")], model="another")
    changed = [conversation_of(proxy, reply, **query)["model_changed"] for query in ({}, {"model": "another"})]
    assert changed == [True, False]


@pytest.mark.parametrize("enabled", [True, False])
def test_metrics_count_requests_and_work_with_or_without_records(start_proxy, enabled):
    proxy = start_proxy(usage={"enabled": enabled})
    reply = proxy.chat([*chatter(12_000), user("Hello?")], ANNA)
    note(proxy, reply, "call", "summary", "timeout", input_tokens=300)
    proxy.http.post("/v1/chat/completions", content=b"{")
    wait_for(lambda: ("contextfold_requests_total", "refused", "unknown", "refused", "400") in scrape(proxy))
    sent, original = (int(reply.headers[f"X-Context-Tokens-{name}"]) for name in ("Total", "Original"))
    expected = {
        ("contextfold_requests_total", "compacted", "chat", "completed", "200"): 1,
        ("contextfold_folds_total",): 1,
        ("contextfold_saved_tokens_total",): original - sent,
        ("contextfold_sent_tokens_total", "summaries"): int(reply.headers["X-Context-Tokens-Summaries"]),
        ("contextfold_input_tokens_total",): reply.json()["usage"]["prompt_tokens"],
        ("contextfold_request_seconds_count",): 1,
        ("contextfold_work_total", "timeout", "call", "summary"): 1,
        ("contextfold_work_tokens_total", "input", "call", "summary"): 300,
        ("contextfold_database_up",): 1,
    }
    assert expected.items() <= scrape(proxy).items()
    assert "anna" not in proxy.http.get("/metrics").text
    assert len(read(proxy, "conversations", ANNA)["data"]) == enabled


def test_each_of_several_workers_labels_its_series(start_proxy):
    lines = start_proxy(workers=2).http.get("/metrics").text.splitlines()
    assert {line.startswith("#") or 'worker="' in line for line in lines} == {True}
