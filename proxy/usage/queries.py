"""What each endpoint of /v1/context reads, and its answer."""

import time

from proxy.errors import ProxyError, bad_request
from proxy.store.scope import Scope
from proxy.store.tables.usage import HOUR
from proxy.store.usage_reads import UsageReads
from proxy.usage import views
from proxy.usage.branches import branches_of
from proxy.wire.body import Json

MAX_TURNS = 500
BUCKET_SECONDS = {"1h": HOUR, "1d": 24 * HOUR}
_DEFAULT_DAYS = 30


def request(reads: UsageReads, request_id: str) -> Json:
    sample = _found(reads.request(request_id), "request")
    return views.request_view(sample) | {"work": views.work_view(reads.work_of(sample))}


def conversations(reads: UsageReads, limit: int, after: str | None) -> Json:
    previous = _found(reads.conversation(after), "conversation", "after").latest if after else None
    return views.list_view(list(map(views.conversation_view, reads.conversations(limit + 1, previous))), limit)


def conversation(reads: UsageReads, conversation_id: str, through: str | None, next_model: str | None) -> Json:
    """Shows the most recently used branch, of those that pass `through` a request if one is named."""
    overview = _found(reads.conversation(conversation_id), "conversation")
    scope = Scope(overview.latest.owner, conversation_id)
    branches = branches_of(reads.requests(scope, MAX_TURNS, tasks=False) or [overview.latest])
    passing = (branch for branch in branches if not through or any(turn.id == through for turn in branch))
    branch = _found(next(passing, None), "recent turn", "branch")
    work = {"work": views.work_view(reads.work(scope))}
    return views.conversation_view(overview) | views.branch_view(branch, branches, next_model) | work


def conversation_requests(reads: UsageReads, conversation_id: str, limit: int, after: str | None) -> Json:
    owner = _found(reads.conversation(conversation_id), "conversation").latest.owner
    previous = _found(reads.request(after), "request", "after") if after else None
    samples = reads.requests(Scope(owner, conversation_id), limit + 1, previous, tasks=True)
    return views.list_view(list(map(views.request_view, samples)), limit)


def totals(reads: UsageReads, start: float | None, end: float | None, bucket_width: str) -> Json:
    width = BUCKET_SECONDS[bucket_width]
    if start is not None and end is not None and start > end:
        raise bad_request("start_time is after end_time.", "start_time")
    end = time.time() if end is None else end
    start = (end // width * width - _DEFAULT_DAYS * 24 * HOUR) if start is None else start
    # Sums are kept by the hour, so the range grows to whole hours.
    start, end = int(start // HOUR) * HOUR, -int(-end // HOUR) * HOUR
    hours = reads.hours(start, end)
    return {
        "object": "context.totals",
        "start_time": start,
        "end_time": end,
        "totals": views.totals_view(counts for _, counts in hours),
        "buckets": views.buckets_view(hours, start, width),
        "work": views.work_view(reads.work_in_hours(start, end)),
    }


def _found[Found](value: Found | None, name: str, param: str | None = None) -> Found:
    if value is None:
        message = f"No such {name} is on record for this key and user. It may have expired."
        raise ProxyError(404, "not_found", message, param)
    return value
