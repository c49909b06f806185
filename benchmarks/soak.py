"""A long mixed load with hang-ups and upstream faults: are the replies right, and is anything left over?

uv run python -m benchmarks.soak [--minutes 10]
"""

import argparse
import asyncio
import random
import re
import sys
import time
from collections import Counter

import aiohttp
from support.histories import user

from benchmarks.rig import encode, running
from benchmarks.texts import Writer

CLIENTS = 12
KINDS = {"plain": 40, "stream": 35, "hang-up": 10, "error": 5, "reset": 5, "cut": 5}
# aiohttp keeps an idle connection to the upstream for a while.
_IDLE_SECONDS = 90


async def turn(rig, kind, history, api, name):
    """Whether the reply was right: complete if and only if the upstream's was, and with this user's marks alone."""
    streams = kind in ("stream", "hang-up", "cut")
    headers = {"fault": kind, "chunks": 30 * streams, "gap": 0.002, "user": name}
    try:
        async with rig.post(encode(history, api, stream=streams), api, **headers) as reply:
            if kind == "hang-up":
                await reply.content.readline()
                reply.close()
                return True
            text = await reply.text()
    except aiohttp.ClientPayloadError:
        return kind == "cut"
    if kind in ("error", "reset"):
        return reply.status == (500 if kind == "error" else 502)
    marks = re.findall(r"mark-\w+", text)
    is_own = history[-1]["content"].split()[-1] in marks and all(mark.startswith(f"mark-{name}_") for mark in marks)
    return kind != "cut" and reply.status == 200 and is_own and streams == text.endswith("[DONE]\n\n")


async def client(rig, number, until, counts):
    rng, writer, name = random.Random(number), Writer(number), f"user{number}"
    while time.monotonic() < until:
        history, api = writer.chat(rng.choice((0, 0, 10_000, 40_000))), rng.choice(("chat", "responses"))
        for _ in range(25):
            asked, answer = writer.exchange()
            history.append(user(f"{asked['content']} mark-{name}_{len(history)}"))
            [kind] = rng.choices(list(KINDS), list(KINDS.values()))
            counts[kind if await turn(rig, kind, history, api, name) else f"WRONG {kind}"] += 1
            history.append(answer)
            await asyncio.sleep(0.1)


async def main(minutes):
    counts, sizes = Counter(), []
    # Small caches are full early, so that any later growth is a leak.
    async with running(CONTEXTFOLD_LIMITS__CACHE_MB="64", CONTEXTFOLD_VECTORS__CACHE_MB="4") as rig:
        until = time.monotonic() + 60 * minutes
        load = asyncio.gather(*(client(rig, number, until, counts) for number in range(CLIENTS)))
        while not (await asyncio.wait([load], timeout=6 * minutes))[0]:
            sizes.append(rig.memory_mb())
        await load
        await rig.http.close()
        await asyncio.sleep(_IDLE_SECONDS)
        left = [connection for connection in rig.process.net_connections() if connection.status != "LISTEN"]
        errors = rig.proxy.log.count("Traceback")
    print(f"{counts.total()} requests: {dict(counts)}\nMB in each tenth: {sizes}")
    print(f"open sockets left: {len(left)}; tracebacks in the log: {errors}")
    return bool(left or errors) or any(kind.startswith("WRONG") for kind in counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    sys.exit(asyncio.run(main(parser.parse_args().minutes)))
