"""The ASGI application: guards every request, relays /v1, and leaves our own pages to FastAPI."""

import asyncio
import logging

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from proxy.access.guard import Guard
from proxy.errors import ProxyError
from proxy.exchange.report import Report
from proxy.http import ClientGone, Connection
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
    def __init__(self, services: Services) -> None:
        self._services = services
        self._guard = Guard(services.settings.allowed_hosts, services.settings.allowed_origins)
        self._own = own_routes(services)
        # The guard has judged the origin by the time that this answers it.
        self._for_pages: ASGIApp = CORSMiddleware(
            self._serve, allow_origin_regex=".*", allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._own(scope, receive, send)
            return
        connection = Connection(scope, receive, send)
        try:
            self._guard.check(connection)
        except ProxyError as error:
            await connection.refuse(error, Report().headers() if scope["path"] in _APIS else None)
            return
        await (self._for_pages if b"origin" in connection.headers else self._serve)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = Connection(scope, receive, send)
        try:
            await self._route(connection)
        except ClientGone:
            pass
        except ProxyError as error:
            await connection.refuse(error)
        except Exception:
            log.exception("A request failed.")
            if not connection.started:
                await connection.refuse(ProxyError(500, "internal_error", "contextfold failed. Its log has the cause."))

    async def _route(self, connection: Connection) -> None:
        scope, services = connection.scope, self._services
        path, method = scope["path"].replace("//", "/").rstrip("/"), scope["method"]
        if services.identities.is_provisional:
            await asyncio.to_thread(services.identities.settle)
        if not path.startswith("/v1/") or f"{path}/".startswith(_OWN):
            await self._own(scope, connection.receive, connection.send)
        elif connection.header(b"upgrade").lower() == "websocket":
            # Only this status makes Codex fall back to HTTP at once.
            raise ProxyError(426, "websocket_not_supported", "contextfold does not take WebSockets. Use HTTP.")
        elif method == "POST" and path in _APIS:
            await Generation(connection, services, _APIS[path]).run()
        else:
            rest = "/" + scope["raw_path"].decode("latin-1").lstrip("/").partition("/")[2]
            status = await pass_through(connection, services.providers.for_model("").upstream, rest)
            folder, _, response_id = path.rpartition("/")
            if method == "DELETE" and folder == "/v1/responses" and 200 <= status < 300:
                services.writer.submit(
                    services.chains.delete, services.identities.caller(connection).owner, response_id
                )
