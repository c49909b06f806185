"""/v1/context, /metrics and /dashboard."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from proxy.access.identity import Identities
from proxy.errors import ProxyError
from proxy.http import Connection
from proxy.store.tables.usage import ALL
from proxy.store.usage_reads import UsageReads
from proxy.usage import dashboard, queries
from proxy.usage.service import Usage
from proxy.wire.body import Json, serialise

_ID = r"^[A-Za-z0-9_-]{0,100}$"
_YEAR_3000 = 32_503_680_000  # a time in milliseconds is refused, not taken for the far future
Id = Annotated[str, Path(pattern=_ID)]
OptionalId = Annotated[str | None, Query(pattern=_ID)]
Limit = Annotated[int, Query(ge=1, le=100)]
Time = Annotated[float | None, Query(ge=0, le=_YEAR_3000)]
Answer = Callable[[Callable[[UsageReads], Json]], Response]


def router(usage: Usage, identities: Identities) -> APIRouter:
    routes = APIRouter()
    routes.include_router(_context_router(_answering(usage, identities)), prefix="/v1/context")
    routes.include_router(dashboard.router())

    @routes.get("/v1/context")
    def about(request: Request) -> Json:
        viewer, settings = identities.viewer(Connection.of(request)), usage.settings
        kept = {"recording": settings.enabled, "keep_days": settings.keep_days}
        return {"object": "context", "owner": viewer.owner, "admin": viewer.is_admin, **kept}

    @routes.get("/metrics")
    def metrics(request: Request) -> Response:
        identities.check_metrics(Connection.of(request))
        return Response(usage.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes


def _answering(usage: Usage, identities: Identities) -> Callable[..., Answer]:
    """A dependency that runs a query on what the caller may see."""

    def answering(request: Request, owner: OptionalId = None) -> Answer:
        viewer = identities.viewer(Connection.of(request))
        if owner and owner != viewer.owner and not viewer.is_admin:
            raise ProxyError(403, "admin_required", "Only the admin key can read another owner's usage.", "owner")
        sees_all = viewer.is_admin and "x-context-tenant" not in request.headers
        shown = owner or (ALL if sees_all else viewer.owner)
        headers = {"Cache-Control": "no-store"}
        return lambda query: Response(serialise(usage.read(shown, query)), 200, headers, "application/json")

    return answering


def _context_router(answering: Callable[..., Answer]) -> APIRouter:
    routes, scoped = APIRouter(), Depends(answering)

    @routes.get("/requests/{request_id}")
    def request(request_id: Id, answer: Answer = scoped) -> Response:
        return answer(lambda reads: queries.request(reads, request_id))

    @routes.get("/conversations")
    def conversations(limit: Limit = 20, after: OptionalId = None, answer: Answer = scoped) -> Response:
        return answer(lambda reads: queries.conversations(reads, limit, after))

    @routes.get("/conversations/{conversation}")
    def one(conversation: Id, branch: OptionalId = None, model: str = "", answer: Answer = scoped) -> Response:
        return answer(lambda reads: queries.conversation(reads, conversation, branch, model))

    @routes.get("/conversations/{conversation}/requests")
    def requests(conversation: Id, limit: Limit = 20, after: OptionalId = None, answer: Answer = scoped) -> Response:
        return answer(lambda reads: queries.conversation_requests(reads, conversation, limit, after))

    @routes.get("/totals")
    def totals(
        start_time: Time = None,
        end_time: Time = None,
        bucket_width: Literal["1h", "1d"] = "1d",
        answer: Answer = scoped,
    ) -> Response:
        return answer(lambda reads: queries.totals(reads, start_time, end_time, bucket_width))

    return routes
