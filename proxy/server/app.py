"""The ASGI application: guards every request, relays /v1, and leaves our own pages to FastAPI."""

import asyncio
import logging
from collections.abc import Callable

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from proxy.access.guard import Guard
from proxy.errors import ProxyError
from proxy.exchange.report import Report
from proxy.http import ClientGone, Connection
from proxy.providers.admission import Admission
from proxy.providers.models import merged_models
from proxy.providers.routing import route
from proxy.server.generation import Generation
from proxy.server.passthrough import pass_through
from proxy.server.routes import own_routes
from proxy.server.services import Services
from proxy.wire.chat import CHAT
from proxy.wire.responses import RESPONSES

log = logging.getLogger(__name__)

_OWN = ("/v1/memories/", "/v1/context/")
_APIS = {f"/v1{api.path}": api for api in (CHAT, RESPONSES)}


class App:
    def __init__(self, services: Services, on_closing: Callable[[], None] = lambda: None) -> None:
        self._services, self._on_closing = services, on_closing
        self._guard = Guard(services.settings.allowed_hosts, services.settings.allowed_origins)
        self._admission = Admission(services.providers, services.identities)
        self._own = own_routes(services)
        # The guard has judged the origin by the time that this answers it.
        self._for_pages: ASGIApp = CORSMiddleware(
            self._serve, allow_origin_regex=".*", allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._lifespan(scope, receive, send)
            return
        connection = Connection(scope, receive, send)
        try:
            self._guard.check(connection)
        except ProxyError as error:
            await _refuse(connection, error)
            return
        await (self._for_pages if b"origin" in connection.headers else self._serve)(scope, receive, send)

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watched() -> Message:
            if (message := await receive())["type"] == "lifespan.shutdown":
                self._on_closing()
            return message

        await self._own(scope, watched, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = Connection(scope, receive, send)
        try:
            await self._route(connection)
        except ClientGone:
            pass
        except ProxyError as error:
            await _refuse(connection, error)
        except asyncio.CancelledError:
            # Only the server cancels a request, once timeouts.shutdown has passed.
            await _refuse(connection, ProxyError(503, "shutting_down", "contextfold is shutting down. Try again."))
        except Exception:
            log.exception("A request failed.")
            await _refuse(connection, ProxyError(500, "internal_error", "contextfold failed. Its log has the cause."))

    async def _route(self, connection: Connection) -> None:
        scope, services = connection.scope, self._services
        path, method = _path_of(scope), scope["method"]
        if not path.startswith("/v1/") or f"{path}/".startswith(_OWN):
            if method == "POST" and path.startswith("/v1/memories"):
                await self._admission.check(connection)
            await self._own(scope, connection.receive, connection.send)
            return
        # Before any of the body is read.
        services.identities.client_name(connection)
        if connection.header(b"upgrade").lower() == "websocket":
            # Only this status makes Codex fall back to HTTP at once.
            raise ProxyError(426, "websocket_not_supported", "contextfold does not take WebSockets. Use HTTP.")
        if method == "POST" and path in _APIS:
            await Generation(connection, services, _APIS[path]).run()
        elif method == "TRACE":
            raise ProxyError(405, "method_not_allowed", "TRACE is not passed on: its answer would show our keys.")
        else:
            await self._relay(connection, method, path)

    async def _relay(self, connection: Connection, method: str, path: str) -> None:
        services, providers = self._services, self._services.providers
        is_merged = not providers.is_single and b"x-context-provider" not in connection.headers
        if method == "GET" and path == "/v1/models" and is_merged:
            await merged_models(connection, providers)
            return
        folder, _, response_id = path.rpartition("/")
        deleter = services.identities.caller(connection) if (method, folder) == ("DELETE", "/v1/responses") else None
        rest = "/" + connection.scope["raw_path"].decode("latin-1").lstrip("/").partition("/")[2]
        provider, body = await route(connection, providers, rest, services.settings.limits.body_mb << 20)
        status = await pass_through(connection, provider, rest, body)
        if deleter and 200 <= status < 300:
            services.writer.submit(services.chains.delete, deleter.owner, response_id)


def _path_of(scope: Scope) -> str:
    return str(scope["path"]).replace("//", "/").rstrip("/")


async def _refuse(connection: Connection, error: ProxyError) -> None:
    """Once a reply has begun, ending it without its last chunk is all that can be said."""
    if not connection.started:
        await connection.refuse(error, Report().headers() if _path_of(connection.scope) in _APIS else None)
