"""The JSON of /v1/context. It is made from stored numbers alone, never from today's settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from proxy.folding.breakdown import Category, Coverage
from proxy.store.usage_reads import Overview, WorkSum
from proxy.store.usage_sample import SPAN_KINDS, Counts, Figures, Sample
from proxy.usage.speed import tokens_per_second
from proxy.wire.body import Json

_CATEGORIES = [category.lower() for category in Category]


def request_view(sample: Sample) -> Json:
    figures = sample.figures
    messages = dict.fromkeys(SPAN_KINDS, 0)
    for kind, count, _ in figures.spans:
        messages[SPAN_KINDS[kind]] += count
    reported = figures.reported
    return {
        "id": sample.id,
        "object": "context.request",
        "conversation": sample.conversation,
        "created_at": round(sample.at, 3),
        "api": figures.api,
        "model": figures.model,
        "task": sample.is_task,
        "status": figures.status or None,
        "outcome": figures.outcome,
        "action": figures.action,
        "new_fold": figures.is_new_fold,
        "adjusted": figures.adjusted,
        "window": {"tokens": figures.window, "source": figures.window_source},
        "estimate": {
            "total": sum(figures.categories),
            "original": figures.original,
            "partial": figures.is_partial,
            "categories": dict(zip(_CATEGORIES, figures.categories, strict=False)),
        },
        "usage": reported and dict(zip(("input_tokens", "cached_tokens", "output_tokens"), reported, strict=True)),
        "coverage": {name: round(share, 4) for name, share in zip(Coverage._fields, figures.coverage, strict=True)},
        "messages": {"total": figures.messages, **messages},
        "spans": [{"kind": SPAN_KINDS[kind], "messages": n, "tokens": tokens} for kind, n, tokens in figures.spans],
        "timing": _timing(figures),
    }


def conversation_view(overview: Overview) -> Json:
    latest = overview.latest
    return {
        "id": latest.conversation,
        "object": "context.conversation",
        "owner": latest.owner,
        "latest": request_view(latest),
        "totals": totals_view([overview.counts]),
    }


def branch_view(branch: list[Sample], branches: list[list[Sample]], next_model: str | None) -> Json:
    """`next_model` is the one that a client has selected for the coming turn, if it says."""
    latest, before = branch[-1].figures, branch[-2:][0].figures
    return {
        "latest": request_view(branch[-1]),
        "model_changed": latest.model != (next_model or before.model),
        "turns": list(map(request_view, branch)),
        "branches": [
            {"id": tip.id, "created_at": round(tip.at, 3), "model": tip.figures.model, "messages": tip.figures.messages}
            for *_, tip in branches
        ],
    }


def totals_view(counts: Iterable[Counts]) -> Json:
    sums = Counts(*map(sum, zip(*counts, strict=True)))
    cache_reuse = round(sums.cached_tokens / sums.input_tokens, 4) if sums.input_tokens else None
    return sums._asdict() | {"cache_reuse": cache_reuse}


def buckets_view(hours: Sequence[tuple[int, Counts]], start: int, width: int) -> list[Json]:
    buckets = defaultdict(list)
    for at, counts in hours:
        buckets[at - (at - start) % width].append(counts)
    return [{"start_time": at, "end_time": at + width, **totals_view(buckets[at])} for at in sorted(buckets)]


def work_view(work: Sequence[WorkSum]) -> list[Json]:
    return [
        {
            "kind": kind,
            "what": what,
            "failure": failure or None,
            "count": counts.events,
            "input_tokens": counts.input_tokens,
            "output_tokens": counts.output_tokens,
            "last_at": round(last_at, 3),
        }
        for kind, what, failure, last_at, counts in work
    ]


def list_view(found: list[Json], limit: int) -> Json:
    """`found` has one more than the limit if there is another page."""
    data = found[:limit]
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": len(found) > limit}


def _timing(figures: Figures) -> Json:
    first, output = figures.first_output_seconds, figures.reported[2] if figures.reported else 0
    writing = figures.total_seconds - (figures.planning_seconds if first is None else first)
    return {
        "planning_ms": round(1000 * figures.planning_seconds, 1),
        "first_token_ms": None if first is None else round(1000 * first, 1),
        "total_ms": round(1000 * figures.total_seconds, 1),
        "tokens_per_second": tokens_per_second(output, writing),
    }
