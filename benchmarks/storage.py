"""What the store costs for each request: `uv run python -m benchmarks.storage`.

It uses a temporary SQLite file, or the empty PostgreSQL database in CONTEXTFOLD_STORAGE__URL.
"""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from proxy.settings.schema import Settings
from proxy.store.chains import Chains
from proxy.store.database import Database
from proxy.store.retention import Retention
from proxy.store.scope import Scope
from proxy.store.writer import Writer

CONVERSATIONS, PER_SECOND, TURNS = 20_000, 1000, 500


async def noting_use(settings: Settings, database: Database) -> None:
    retention = Retention(settings.storage, database, writer := Writer(), print)
    scopes = [Scope(os.urandom(16).hex(), "conv_" + os.urandom(12).hex()) for _ in range(CONVERSATIONS)]
    on_loop, began = time.thread_time(), time.process_time()
    for number, scope in enumerate(scopes, 1):
        retention.keep(scope, is_temporary=False)
        if number % PER_SECOND == 0:
            await retention.flush()
    on_loop, in_all = time.thread_time() - on_loop, time.process_time() - began
    writer.close()
    each = 1e6 / CONVERSATIONS
    print(f"noting a new conversation: {on_loop * each:.1f} µs of CPU on the event loop, {in_all * each:.0f} µs in all")
    print(f"  and {database.run(database.backend.size) / CONVERSATIONS:.0f} bytes")


def recording_turns(database: Database) -> None:
    chains, began, waited = Chains(database, 1 << 20), time.process_time(), time.perf_counter()
    for turn in range(TURNS):
        said = [{"role": role, "content": os.urandom(500).hex()} for role in ("user", "assistant")]
        chains.record(Scope("ann", "chat"), f"resp_{turn}", None, said, rewritten=False)
    cpu, waited = (time.process_time() - began) * 1e3 / TURNS, (time.perf_counter() - waited) * 1e3 / TURNS
    print(f"recording a Responses turn of 2 kB: {cpu:.2f} ms of CPU, {waited:.2f} ms of the writer's time")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(settings := Settings(data_dir=Path(folder)))
        database.secret("salt")
        asyncio.run(noting_use(settings, database))
        recording_turns(database)
        database.close()


if __name__ == "__main__":
    main()
