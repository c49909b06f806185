"""What recording a request costs, and how quickly /v1/context and the dashboard answer on a million records.

uv run python -m benchmarks.usage_queries [--records N] [--database-url URL]
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright
from support.histories import chatter, user
from support.provider import Provider
from support.proxy import Proxy, wait_for
from support.usage import admin, caller_of, read, sample

from proxy.exchange.exchange import Exchange
from proxy.exchange.report import Report
from proxy.store.scope import Scope
from proxy.store.usage_sample import Sample, Work, WorkCounts
from proxy.store.usage_writes import add_samples, add_work

DAY = 24 * 3600
USERS, OPEN_CHATS, MEAN_TURNS, BATCH = 1000, 200, 20, 1000
LONG_CHAT, LONG_CHAT_SHARE = "conv_long", 0.1


def traffic(proxy: Proxy, records: int) -> Iterator[Sample]:
    """80 days of 1,000 users, of whom one sends half of it, and a tenth of it in a single conversation."""
    rng, start = random.Random(0), time.time() - 80 * DAY
    owners = [caller_of(proxy, f"user{number}").owner for number in range(USERS)]

    def new_chat() -> list[Any]:
        return [owners[0] if rng.random() < 0.45 else rng.choice(owners), f"conv_{rng.randbytes(12).hex()}", 1]

    chats, long_chat = [new_chat() for _ in range(OPEN_CHATS)], [owners[0], LONG_CHAT, 1]
    for number in range(records):
        slot = rng.randrange(OPEN_CHATS)
        if rng.random() < 1 / MEAN_TURNS:
            chats[slot] = new_chat()
        owner, conversation, messages = chat = long_chat if rng.random() < LONG_CHAT_SHARE else chats[slot]
        chat[2] += 2
        trail = tuple(position % 65536 for position in range(max(messages - 8, 0), messages))
        yield sample(owner, conversation, start + 80 * DAY * number / records, messages=messages, trail=trail)


def fill(proxy: Proxy, records: int) -> None:
    samples, run = traffic(proxy, records), proxy.services.database.run
    while batch := list(islice(samples, 10 * BATCH)):
        calls = [Work(s.owner, s.conversation, s.at, "call", "summary", "", WorkCounts(1, 900, 80)) for s in batch[::5]]
        run(partial(add_samples, samples=batch))
        run(partial(add_work, events=calls))


def recording_microseconds(proxy: Proxy, messages: list[Any], conversations: int) -> tuple[float, float]:
    """CPU time for each request: on the event loop, and in all with batches of 1,000."""
    usage, seen = proxy.services.usage, []
    usage.record = lambda report, exchange: seen.append(exchange)
    proxy.chat(messages)
    exchange: Exchange = wait_for(lambda: seen)[0]
    del usage.record
    on_loop, in_all = [], []
    for _ in range(20):
        scopes = [Scope(exchange.scope.owner, f"conv_{random.randbytes(12).hex()}") for _ in range(conversations)]
        exchanges = [replace(exchange, scope=scopes[number % conversations]) for number in range(BATCH)]
        reports = [replace(exchange.report, request_id=Report().request_id) for _ in exchanges]
        began = time.process_time()
        for report, one in zip(reports, exchanges, strict=True):
            usage.record(report, one)
        on_loop.append(time.process_time() - began)
        usage.flush()
        in_all.append(time.process_time() - began)
    return 1e6 * statistics.mean(on_loop) / BATCH, 1e6 * statistics.mean(in_all) / BATCH


def timed(action: Callable[[], object], repeats: int) -> str:
    """Medians. The CPU time is that of this process: the proxy with its HTTP client."""
    elapsed, cpu = [], []
    for _ in range(repeats):
        began, cpu_before = time.perf_counter(), time.process_time()
        action()
        elapsed.append(time.perf_counter() - began)
        cpu.append(time.process_time() - cpu_before)
    return f"{1000 * statistics.median(elapsed):.1f} ms, {1000 * statistics.median(cpu):.1f} ms of CPU"


def time_queries(proxy: Proxy, viewer: str, headers: dict[str, str]) -> None:
    page = read(proxy, "conversations", headers, limit=100)
    request = read(proxy, f"conversations/{LONG_CHAT}", headers)["latest"]["id"]
    queries = {
        "conversations, first page": ("conversations", {}),
        "conversations, a later page": ("conversations", {"after": page["last_id"]}),
        "a conversation": (f"conversations/{page['last_id']}", {}),
        "the longest conversation": (f"conversations/{LONG_CHAT}", {}),
        "a page of its requests": (f"conversations/{LONG_CHAT}/requests", {"after": request}),
        "a request": (f"requests/{request}", {}),
        "totals of 30 days": ("totals", {}),
        "totals of all time, by the hour": ("totals", {"start_time": 0, "bucket_width": "1h"}),
    }
    for name, (path, query) in queries.items():
        print(f"{viewer}: {name}: {timed(partial(read, proxy, path, headers, **query), 11)}")


def time_dashboard(proxy: Proxy, chromium: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{proxy.url}/dashboard#token={proxy.services.identities.admin_token}&conversation={LONG_CHAT}")

        def load() -> None:
            page.reload()
            for part in ("#totals dl", "#list li", "#chart"):
                page.wait_for_selector(part)

        print(f"the dashboard, open at the longest conversation: {timed(load, 5)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--database-url", help="an empty PostgreSQL database, in place of SQLite")
    options, provider = parser.parse_args(), Provider()
    with tempfile.TemporaryDirectory() as folder:
        proxy = Proxy(upstream=provider.url, data_dir=folder, storage={"url": options.database_url})
        fill(proxy, options.records)
        if not options.database_url:
            print(f"{options.records:,} records: {sum(f.stat().st_size for f in Path(folder).iterdir()) >> 20} MB")
        time_queries(proxy, "admin", admin(proxy))
        time_queries(proxy, "busiest user", {"X-Context-User": "user0"})
        if chromium := shutil.which("chromium"):
            time_dashboard(proxy, chromium)
        for name, messages in (("small", [user("Hello?")]), ("folded", [*chatter(12_000), user("Hello?")])):
            for conversations in (1, 64, BATCH):
                on_loop, in_all = recording_microseconds(proxy, messages, conversations)
                cost = f"{on_loop:.0f} µs on the event loop, {in_all:.0f} µs in all"
                print(f"recording a {name} request, {conversations} conversations to a batch: {cost}")
        proxy.stop()
    provider.stop()


if __name__ == "__main__":
    main()
