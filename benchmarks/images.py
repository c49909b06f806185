"""The proxy's CPU time for a turn of a chat that holds megabytes of images.

uv run python -m benchmarks.images
"""

import base64
import random
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from support.pictures import Talk, png
from support.provider import Provider
from support.proxy import ProxyProcess

TURNS = 10
CASES = {
    "fits": (1_000_000, "auto"),
    "folded": (4096, "auto"),
    "as text": (1_000_000, "text"),
}


def photo(seed: int) -> str:
    """A megabyte of base64 behind the header of a 1024 x 1024 image."""
    data = png("red", (1024, 1024))[:64] + random.Random(seed).randbytes(750_000)
    return "data:image/png;base64," + base64.b64encode(data).decode()


def cpu_ms(process: psutil.Process, work: Callable[[], object], times: int) -> float:
    before = sum(process.cpu_times()[:2])
    for _ in range(times):
        work()
    return 1000 * (sum(process.cpu_times()[:2]) - before) / times


def measure(api: str, window: int, mode: str, megabytes: int) -> tuple[float, float]:
    provider = Provider(window)
    with tempfile.TemporaryDirectory() as folder:
        arguments = ("--upstream", provider.url, "--data-dir", folder)
        proxy = ProxyProcess(Path(folder, "log"), *arguments, env={"CONTEXTFOLD_IMAGES__MODE": mode})
        try:
            process, cold, warm = psutil.Process(proxy.process.pid), [], []
            for chat in range(4):
                talk = Talk(api, proxy)
                for number in range(megabytes):
                    talk.add(f"Photo {number} of trip {chat}.", photo(1000 * chat + number))
                cold.append(cpu_ms(process, partial(talk.say, "Which one is best?"), 1))
                warm.append(cpu_ms(process, partial(talk.say, "Go on."), TURNS))
                provider.seen.clear()
        finally:
            proxy.stop()
            provider.stop()
    # The first chat also pays for loading the tokenizer.
    return statistics.median(cold[1:]), statistics.median(warm[1:])


def main() -> None:
    print("| API | case | MB | first turn, ms | later turns, ms |\n|---|---|--:|--:|--:|")
    for api in ("chat", "responses"):
        for name, (window, mode) in CASES.items():
            for megabytes in (5, 20):
                cold, warm = measure(api, window, mode, megabytes)
                print(f"| {api} | {name} | {megabytes} | {cold:.0f} | {warm:.0f} |", flush=True)


if __name__ == "__main__":
    main()
