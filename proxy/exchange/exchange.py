"""Everything known about one Chat Completions or Responses request."""

from collections.abc import Callable
from dataclasses import dataclass, field

from proxy.access.clients import Client
from proxy.access.identity import Caller
from proxy.exchange.report import Report
from proxy.folding.folder import Decision
from proxy.planner.budget import Capacity
from proxy.providers.registry import Provider
from proxy.store.scope import Scope
from proxy.upstream.headers import Headers
from proxy.wire.request import Request


@dataclass(eq=False)
class Exchange:
    request: Request
    caller: Caller
    client: Client
    scope: Scope
    provider: Provider
    headers: Headers  # as they go upstream. They hold the key, so they are never stored
    query: str
    report: Report
    capacity: Capacity | None = None
    decision: Decision | None = None
    # Run in a worker thread once the provider has accepted the caller, and before the reply ends.
    writes: list[Callable[[], object]] = field(default_factory=list)
