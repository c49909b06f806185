"""This process's figures for Prometheus. No label comes from a caller, so none can grow without bound."""

import collections
import os
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest

from proxy.folding.breakdown import Category
from proxy.store.database import Database
from proxy.store.usage_sample import Counts, Sample, Work

_PLANNING_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 5)
_REPLY_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_SUMS = {
    "folds": "New folds.",
    "original_tokens": "Estimated tokens of accepted requests as they were received.",
    "saved_tokens": "Estimated tokens that folding kept from being sent.",
    "input_tokens": "Input tokens as providers reported them, cached ones included.",
    "cached_tokens": "Input tokens that providers read from their cache.",
    "output_tokens": "Output tokens as providers reported them.",
}


class Metrics:
    def __init__(self, database: Database, *, is_one_of_several: bool) -> None:
        # A scrape reaches any one worker, so without a label of its own each counter would jump up and down.
        self._labels = {"worker": str(os.getpid())} if is_one_of_several else {}
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "contextfold", registry=registry)

        def seconds(name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
            return Histogram(name, meaning, (), "contextfold", unit="seconds", registry=registry, buckets=buckets)

        self._requests = counter("requests", "Chat and Responses requests.", "api", "action", "outcome", "status")
        self._sums = {name: counter(name, meaning) for name, meaning in _SUMS.items()}
        self._sent = counter("sent_tokens", "Estimated tokens of accepted requests as they were sent.", "category")
        self._work = counter("work", "Our own calls and background work.", "kind", "what", "failure")
        self._work_tokens = counter("work_tokens", "Tokens of our own work.", "kind", "what", "direction")
        self._planning = seconds("planning", "Time spent reading and folding a request.", _PLANNING_BUCKETS)
        self._first_output = seconds("first_token", "Time to a stream's first output.", _REPLY_BUCKETS)
        self._total = seconds("request", "Time to the end of a reply.", _REPLY_BUCKETS)
        self.dropped = counter("usage_dropped", "Usage records that could not be written.")
        database_up = Gauge("contextfold_database_up", "Whether the database's last use worked.", registry=registry)
        database_up.set_function(lambda: database.problem is None)

    def add_unread(self, status: int) -> None:
        """A request that ended before its body and its caller were known."""
        self._requests.labels("unknown", "refused", "refused" if status else "interrupted", status).inc()

    def add_samples(self, samples: Sequence[Sample]) -> None:
        figures = [sample.figures for sample in samples]
        for labels, count in collections.Counter((f.api, f.action, f.outcome, f.status) for f in figures).items():
            self._requests.labels(*labels).inc(count)
        sums = Counts(*map(sum, zip(*map(Sample.counts, samples), strict=True)))
        for name, counter in self._sums.items():
            counter.inc(getattr(sums, name))
        sent = zip(*(sample.figures.categories for sample in samples if sample.is_accepted), strict=True)
        for category, tokens in zip(Category, sent, strict=False):
            self._sent.labels(category.lower()).inc(sum(tokens))
        for one in figures:
            self._planning.observe(one.planning_seconds)
            self._total.observe(one.total_seconds)
            if one.first_output_seconds is not None:
                self._first_output.observe(one.first_output_seconds)

    def add_work(self, events: Sequence[Work]) -> None:
        for event in events:
            count, *tokens = event.counts
            self._work.labels(event.kind, event.what, event.failure).inc(count)
            for direction, amount in zip(("input", "output"), tokens, strict=True):
                if amount:
                    self._work_tokens.labels(event.kind, event.what, direction).inc(amount)

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [sample._replace(labels=sample.labels | self._labels) for sample in metric.samples]
            yield metric
