"""What a user's memories add to a request, and how quick the API and the commands are.

uv run python -m benchmarks.memory_recall [--memories N] [--lexical]
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from support.memories import Person
from support.provider import Provider
from support.proxy import COMMAND, KEY, ProxyProcess, wait_for

REQUESTS = 200
THINGS = ("kayak", "violin", "camera", "tractor", "telescope", "loom", "kiln", "drone", "piano", "tent", "bicycle")
VERBS = ("bought", "repaired", "borrowed", "painted", "sold", "insured", "lent", "stored")
_random = random.Random(1)


def name() -> str:
    return "".join(_random.choice("bdklmnrst") + _random.choice("aeiou") for _ in range(3)).title()


def memory() -> str:
    return f"I {_random.choice(VERBS)} my {_random.choice(THINGS)} in {name()} together with {name()}."


def question() -> str:
    return f"Where was it that I {_random.choice(VERBS)} the {_random.choice(THINGS)} with {name()}?"


def timed(proxy: ProxyProcess, label: str, call: Callable[[], object], count: int = REQUESTS) -> None:
    process, waits = psutil.Process(proxy.process.pid), []
    before = sum(process.cpu_times()[:2])
    for _ in range(count):
        start = time.perf_counter()
        call()
        waits.append(time.perf_counter() - start)
    cpu = (sum(process.cpu_times()[:2]) - before) / count
    print(f"{label:<34} median {1e3 * statistics.median(waits):7.2f} ms, proxy CPU {1e3 * cpu:7.2f} ms", flush=True)


def command(folder: str, *words: str) -> None:
    start, before = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4])
    flags = ("--data-dir", f"{folder}/data", "--user", "ann", "--key", KEY)
    subprocess.run([COMMAND, "memories", *words, *flags], check=True, stdout=subprocess.DEVNULL)
    cpu = sum(psutil.Process().cpu_times()[2:4]) - before
    print(f"contextfold memories {words[0]:<13} {time.perf_counter() - start:6.2f} s, CPU {cpu:5.2f} s", flush=True)


def measure(proxy: ProxyProcess) -> None:
    ann, nobody = Person(proxy), Person(proxy, "nobody")
    nobody.send(question())
    timed(proxy, "first request", lambda: ann.send(question()), 1)
    for _ in range(2):
        wait_for(lambda: time.sleep(1) or proxy.http.get("/health").json()["writer"]["queued"] == 0, 1800)
        assert ann.send(question()).headers["X-Context-Action"] == "enriched"
    print("search:", proxy.http.get("/health").json()["vectors"]["search"])
    timed(proxy, "chat, memory off", lambda: ann.send(question(), **{"X-Context-Memory": "off"}))
    timed(proxy, "chat, a user without memories", lambda: nobody.send(question()))
    timed(proxy, "chat, with recall", lambda: ann.send(question()))
    timed(proxy, "list 100", ann.listed, 50)
    timed(proxy, "search", lambda: ann.listed(query=question(), limit=20), 50)
    ids: list[str] = []
    timed(proxy, "add", lambda: ids.append(ann.add(memory())), 50)
    timed(proxy, "edit", lambda: ann.call("PATCH", f"/{_random.choice(ids)}", {"content": memory()}), 50)
    timed(proxy, "delete", lambda: ann.call("DELETE", f"/{ids.pop()}"), 50)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--lexical", action="store_true", help="without the embedder")
    arguments, provider = parser.parse_args(), Provider(window=32_768)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "in.json")).write_text(
            json.dumps([{"content": memory()} for _ in range(arguments.memories)])
        )
        command(folder, "import", str(file))
        flags = ("--upstream", provider.url, "--data-dir", f"{folder}/data", "--log-level", "warning")
        proxy = ProxyProcess(
            Path(folder, "log"), *flags, env={"CONTEXTFOLD_VECTORS__ENABLED": str(not arguments.lexical)}
        )
        try:
            measure(proxy)
            for words in (("list",), ("search", "kayak"), ("add", memory()), ("export",)):
                command(folder, *words)
        finally:
            proxy.stop()
            provider.stop()


if __name__ == "__main__":
    main()
