"""Speed and memory of one embedder, and of the reranker if one is set.

The settings come from the environment, as in `CONTEXTFOLD_VECTORS__BACKEND=sentence-transformers`.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from proxy.access.identity import Caller
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.text import lexicon
from proxy.tokens.text import O200K
from proxy.vectors.service import Vectors

CALLER = Caller("tenant", "user", "owner")
PASSAGES, PASSAGE_WORDS, QUESTIONS, QUESTION_WORDS, CANDIDATES = 192, 70, 30, 12, 60
RERANKINGS = 5


def sentences(count: int, length: int) -> list[str]:
    """Common English words in a seeded random order: the cost depends on their number, not their sense."""
    english = next(language.lists for language in lexicon.languages() if language.code == "en")
    words = english["stop"].split() + english["irregular"].replace("/", " ").split()
    rng = random.Random(length)
    return [" ".join(rng.choices(words, k=length)) for _ in range(count)]


def model_cpu_seconds() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure_embedder(vectors: Vectors) -> None:
    began = time.perf_counter()
    while vectors.embed(CALLER, "chat", ["warm up"])[0] is None:
        if problem := vectors.status().get("problem"):
            raise SystemExit(problem)
        time.sleep(0.1)
    print(f"load: {time.perf_counter() - began:.1f} s, {model_cpu_seconds():.1f} s of CPU")

    passages = sentences(PASSAGES, PASSAGE_WORDS)
    tokens = sum(map(O200K.count, passages))
    began, model_cpu, own_cpu = time.perf_counter(), model_cpu_seconds(), time.process_time()
    vectors.embed(CALLER, "chat", passages)
    seconds, model_cpu, own_cpu = (
        time.perf_counter() - began,
        model_cpu_seconds() - model_cpu,
        time.process_time() - own_cpu,
    )
    print(f"passages: {tokens / seconds:,.0f} tokens/s; {own_cpu / PASSAGES * 1000:.2f} ms of the proxy's CPU each")
    if model_cpu:
        print(f"          {tokens / model_cpu:,.0f} tokens for each second of the model's CPU")

    waits, model_cpu = [], model_cpu_seconds()
    for question in sentences(QUESTIONS, QUESTION_WORDS):
        began = time.perf_counter()
        vectors.query(question)
        waits.append(time.perf_counter() - began)
    print(f"question: median {statistics.median(waits) * 1000:.1f} ms, {vectors.status()['missed_queries']} missed")
    if model_cpu:
        print(f"          {(model_cpu_seconds() - model_cpu) / QUESTIONS * 1000:.0f} ms of the model's CPU each")


async def lateness(seconds: float) -> float:
    """The 99th percentile, in milliseconds, of how late the event loop's timers fire."""
    delays, end = [], time.perf_counter() + seconds
    while (began := time.perf_counter()) < end:
        await asyncio.sleep(0.002)
        delays.append(time.perf_counter() - began - 0.002)
    return statistics.quantiles(delays, n=100)[-1] * 1000


def measure_event_loop(vectors: Vectors) -> None:
    sys.setswitchinterval(0.001)  # as `contextfold serve` does
    idle = asyncio.run(lateness(3))
    vectors.want(CALLER, "long chat", sentences(5000, PASSAGE_WORDS + 1))
    print(f"event loop: p99 {idle:.1f} ms late when idle, {asyncio.run(lateness(3)):.1f} ms while embedding")
    vectors.forget(CALLER.owner)


def wait_for_reranker(vectors: Vectors) -> None:
    """Its loading would otherwise count as the embedder's CPU time."""
    while (status := vectors.status()["reranker"])["state"] != "ready":
        if "problem" in status:
            raise SystemExit(status["problem"])
        time.sleep(0.1)


def measure_reranker(vectors: Vectors) -> None:
    candidates = sentences(CANDIDATES, PASSAGE_WORDS)
    model_cpu = model_cpu_seconds()
    scored = [len(vectors.rerank(question, candidates)) for question in sentences(RERANKINGS, QUESTION_WORDS)]
    print(f"reranker: a median of {statistics.median(scored):.0f} of {CANDIDATES} passages in its budget")
    print(f"          {(model_cpu_seconds() - model_cpu) / max(sum(scored), 1) * 1000:.0f} ms of the model's CPU each")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder))
        vectors = Vectors(settings, Database(settings), lambda _: None)
        print(vectors.describe())
        vectors.start()
        if settings.vectors.reranker:
            wait_for_reranker(vectors)
        measure_embedder(vectors)
        if settings.vectors.reranker:
            measure_reranker(vectors)
        measure_event_loop(vectors)
        for child in psutil.Process().children():
            print(f"a model's process: {child.memory_info().rss / 1e6:.0f} MB resident")
        print(f"multilingual: {vectors.status()['multilingual']}")
        vectors.close()


if __name__ == "__main__":
    main()
