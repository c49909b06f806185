"""What the status line and the tooltip say. Numbers and fixed words only, never the conversation's text."""

import time

from proxy.exchange.exchange import Exchange
from proxy.exchange.report import Report
from proxy.usage.speed import tokens_per_second
from proxy.wire.body import Json

FAILED = "The answer failed"
BROKEN_OFF = "The upstream broke off its reply before the end. Try again."
OUR_FAULT = "contextfold failed. Its log has the cause."
NOT_A_REPLY = "The upstream's answer is not a reply of the OpenAI API. Check contextfold's upstream URL."

_WAITS = {
    "window": "Asking the provider about the model, which may have to load…",
    "image": "Describing images…",
    "fold": "Compacting context…",
}


def status(description: str, *, done: bool) -> Json:
    """With no description, it takes the line away."""
    return {"type": "status", "data": {"description": description, "done": done, "hidden": not description}}


def progress_line(exchange: Exchange) -> str:
    if line := _WAITS.get(exchange.report.waiting_for):
        return line
    return "Context compacted. Waiting for the model…" if fold_line(exchange) else "Waiting for the model…"


def fold_line(exchange: Exchange) -> str:
    """Empty unless the history was folded for this answer: in this request, an earlier tool round or an earlier try."""
    decision, report = exchange.decision, exchange.report
    if not decision or not (fold := decision.layout.fold):
        return ""
    if fold.written <= (decision.request.conversation.request or 0):
        return ""
    return f"Context compacted: ≈{report.original:,} → ≈{report.breakdown.total:,} tokens · {_coverage(report)}"


def figures(exchange: Exchange, memory_operations: dict[str, int]) -> Json:
    """The tooltip prints these as they are, one to a line."""
    report, window = exchange.report, exchange.report.window
    tokens = {category.lower(): count for category, count in report.breakdown.tokens.items() if count}
    shown: Json = {
        "action": report.action.value,
        "window": f"{window.tokens:,} ({window.source})" if window else "unknown",
        "estimated_tokens": tokens | {"total": report.breakdown.total, "original": report.original},
        "estimate": "partial" if report.is_partial else None,
        "coverage": _coverage(report) if exchange.decision and exchange.decision.layout.fold else None,
        "adjusted": ", ".join(report.adjusted),
        "images": report.images,
        **_speed(report),
        "memories": memory_operations,
    }
    return {name: value for name, value in shown.items() if value}


def _coverage(report: Report) -> str:
    _, summarised, indexed = (round(100 * share) for share in report.breakdown.coverage)
    shares = {"verbatim": max(100 - summarised - indexed, 0), "summarised": summarised, "indexed": indexed}
    return ", ".join(f"{share}% {name}" for name, share in shares.items() if share)


def _speed(report: Report) -> dict[str, float]:
    total, first, usage = time.perf_counter() - report.started, report.first_output_seconds, report.reply.usage
    speed = {"planning_ms": round(1000 * report.planning_seconds, 1)}
    if first is not None:
        speed["first_token_seconds"] = round(first, 2)
        if usage and (rate := tokens_per_second(usage.output_tokens, total - first)):
            speed["tokens_per_second"] = rate
    return speed | {"total_seconds": round(total, 2)}
