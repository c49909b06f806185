"""What the proxy adds to a request, with default settings and a named user.

uv run python -m benchmarks.speed [PART ...]
"""

import argparse
import asyncio
import re
import subprocess
import time
from statistics import median, quantiles

from support.histories import assistant, step, tool, user
from support.proxy import COMMAND

from benchmarks.rig import encode, running
from benchmarks.texts import Writer

TURNS = 10
SHAPES = {
    "chat, 120,000 tokens": lambda seed: (Writer(seed).chat(120_000), {}),
    "the same on Responses": lambda seed: (Writer(seed).chat(120_000), {"api": "responses"}),
    "the same in Chinese": lambda seed: (Writer(seed, "zh").chat(120_000), {}),
    "chat, 1,200,000 tokens": lambda seed: (Writer(seed).chat(1_200_000), {}),
    "one message of 120,000": lambda seed: ([user(Writer(seed).text(120_000)), assistant("Read.")], {}),
    "20,000 tiny messages": lambda seed: ([(user, assistant)[n % 2](f"ok {seed} {n}") for n in range(20_000)], {}),
    "300 tool steps": lambda seed: (
        [
            user("Go."),
            *(m for n in range(300) for m in step(f"c{n}", Writer(f"{seed} {n}").text(400))),
            assistant("Done."),
        ],
        {},
    ),
    "200 tools, 120,000": lambda seed: (
        Writer(seed).chat(120_000),
        {"tools": [tool(f"tool_{n}", Writer(f"{seed} {n}").text(32)) for n in range(200)]},
    ),
}


def hello(number, **fields):
    return encode([user(f"Say hello {number}")], **fields)


async def served(rig, body, api="chat", **headers):
    result = await rig.send(body, api, **headers)
    assert result.status == 200, result.body
    return result


async def forwarding():
    async def client(number, requests, chunks):
        bodies = (hello(f"{number}.{n}", stream=bool(chunks)) for n in range(requests))
        return [(await served(rig, body, chunks=chunks)).total_ms for body in bodies]

    async with running() as rig:
        await client(0, 50, 0)
        for name, clients, each, chunks in (
            ("1 client", 1, 1000, 0),
            ("64 clients", 64, 30, 0),
            ("200 chunks", 16, 20, 200),
        ):
            cpu = rig.cpu_ms()
            times = [
                ms for part in await asyncio.gather(*(client(n, each, chunks) for n in range(clients))) for ms in part
            ]
            print(f"{name:24} CPU {(rig.cpu_ms() - cpu) / len(times):.2f} ms, round trip {median(times):.2f} ms")
        print(f"ready in {rig.start_seconds:.1f} s; {rig.memory_mb()} MB afterwards")


async def histories():
    """Medians over three histories: met for the first time, each later turn, and the first turn after a restart."""
    for name, shape in SHAPES.items():
        async with running() as rig:
            await served(rig, hello(0))
            before, cold, warm = rig.memory_mb(), [], []
            for seed in range(3):
                (history, fields), writer = shape(seed), Writer(-seed - 1)
                for turn in range(TURNS):
                    history += writer.exchange()
                    result = await served(rig, body := encode(history[:-1], **fields), api := fields.get("api", "chat"))
                    (warm if turn else cold).append(result.wait_ms)
            added = (rig.memory_mb() - before) / 3
            rig.stop()
            rig.start()
            restart = (await served(rig, body, api)).wait_ms
            waits = f"cold {median(cold):.0f} ms, warm {median(warm):.1f}, restart {restart:.0f}"
            print(f"{name:24} {waits}; {added:.0f} MB each")


async def fairness():
    """The delay of other clients' small requests and stream chunks, alone and beside a million-token fold."""

    async def requests(until):
        times = []
        while not until.done():
            times.append((await served(rig, hello(len(times)))).total_ms)
            await asyncio.sleep(0.01)
        return times

    async def chunks(until):
        delays = []
        async with rig.post(hello(0, stream=True), chunks=100_000, gap=0.01) as reply:
            while not until.done():
                sent = re.findall(rb" at ([\d.]+)", await reply.content.readline())
                delays += [1000 * (time.monotonic() - float(at)) for at in sent]
        return delays

    async def fold_and_embed():
        await served(rig, huge, user="bo")
        await asyncio.sleep(3)

    huge = encode([*Writer(0).chat(1_000_000), user("What did I say first?")])
    async with running() as rig:
        # The first requests compile patterns.
        await requests(asyncio.ensure_future(asyncio.sleep(1)))
        for name, work in (("alone", asyncio.sleep(4)), ("beside the fold", fold_and_embed())):
            busy = asyncio.ensure_future(work)
            for kind, times in zip(
                ("requests", "chunks"), await asyncio.gather(requests(busy), chunks(busy)), strict=True
            ):
                p99 = quantiles(times, n=100, method="inclusive")[98]
                print(f"{name + ', ' + kind:26} p99 {p99:.1f} ms, worst {max(times):.0f}")
            await busy


async def crowd():
    async with running(CONTEXTFOLD_LIMITS__CACHE_MB="128") as rig:
        results = await asyncio.gather(*(rig.send(hello(n, stream=True), chunks=20, gap=0.25) for n in range(1000)))
        failed = sum(not result.body.endswith(b"[DONE]\n\n") for result in results)
        print(f"1,000 open streams: {failed} failed, {rig.memory_mb()} MB")
        shared, sizes = Writer(0).chat(40_000), []
        for turn in range(2):
            for number in range(1000):
                history = [*shared, *Writer(number).chat(400 * (turn + 1))[:-1]]
                await served(rig, encode(history), user=f"user{number}")
                sizes += [rig.memory_mb()] * (number % 250 == 249)
        print(f"1,000 users' conversations of 40,000 tokens with cache_mb = 128, MB after each 250 turns: {sizes}")


async def command():
    def seconds():
        began = time.monotonic()
        subprocess.run([COMMAND, "--help"], capture_output=True, check=True)
        return time.monotonic() - began

    print(f"contextfold --help: {median(seconds() for _ in range(9)):.2f} s")


PARTS = {part.__name__: part for part in (forwarding, histories, fairness, crowd, command)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        asyncio.run(PARTS[part]())
