"""Reduces a finished request to its numbers. It runs on the event loop, and keeps no hold on the request."""

import time
from itertools import pairwise

from proxy.conversation.history import Conversation
from proxy.conversation.layout import Fold
from proxy.exchange.exchange import Exchange
from proxy.exchange.report import Report
from proxy.folding.folder import Action
from proxy.store.usage_sample import INDEXED, SUMMARISED, WHOLE, Figures, Sample, Span

_TRAIL_MESSAGES = 8
_MODEL_CHARACTERS = 128


def measure(report: Report, exchange: Exchange) -> Sample:
    request, decision, window, usage = exchange.request, exchange.decision, report.window, report.reply.usage
    history, is_sent = request.conversation, report.action is not Action.REFUSED
    figures = Figures(
        api=request.api.name,
        model=request.model[:_MODEL_CHARACTERS].encode(errors="replace").decode(),
        status=report.status,
        outcome=outcome_of(report),
        action=str(report.action),
        adjusted=report.adjusted,
        categories=tuple(report.breakdown.tokens.values()),
        original=report.original,
        is_partial=report.is_partial,
        coverage=tuple(report.breakdown.coverage),
        window=window.tokens if window else None,
        window_source=window.source if window else "unknown",
        # No prompt is empty: a provider that counts nothing sends zeros.
        reported=(usage.input_tokens, usage.cached_tokens, usage.output_tokens)
        if usage and usage.input_tokens
        else None,
        planning_seconds=report.planning_seconds,
        first_output_seconds=report.first_output_seconds,
        total_seconds=report.total_seconds,
        is_new_fold=bool(decision and decision.is_new_fold),
        messages=len(history),
        spans=spans_of(history, decision.layout.fold) if decision and is_sent else [],
        trail=tuple([int.from_bytes(item.fingerprint[:2]) for item in history.items[-_TRAIL_MESSAGES:]]),
    )
    began = time.time() - (time.perf_counter() - report.started)
    is_task, has_client_key = exchange.client.is_task, exchange.caller.has_client_key
    return Sample(report.request_id, *exchange.scope, began, is_task, figures, has_client_key)


def outcome_of(report: Report) -> str:
    if report.is_complete:
        return "completed"
    if not report.status or (report.is_accepted and not report.reply.has_failed):
        return "interrupted"
    return "refused" if report.action is Action.REFUSED else "failed"


def spans_of(history: Conversation, fold: Fold | None) -> list[Span]:
    """The history from its first message to its last, in runs that were treated alike."""
    if not fold:
        return [(WHOLE, len(history), history.tokens())] if history.items else []
    ranges = {block.start: SUMMARISED if block.summarised else INDEXED for block in fold.blocks} | {fold.cut: WHOLE}
    singles = dict.fromkeys(fold.carried, WHOLE) | {clip.position: SUMMARISED for clip in fold.clips}
    edges = sorted({0, len(history), *ranges, *singles, *(position + 1 for position in singles)})
    spans: list[Span] = []
    around = INDEXED
    for start, end in pairwise(edges):
        around = ranges.get(start, around)
        kind = singles.get(start, around)
        _, messages, tokens = spans.pop() if spans and spans[-1][0] == kind else (kind, 0, 0)
        spans.append((kind, messages + end - start, tokens + history.tokens(start, end)))
    return spans
