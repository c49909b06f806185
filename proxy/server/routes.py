"""The proxy's own endpoints."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from proxy.errors import ProxyError, bad_request
from proxy.memory import routes as memory_routes
from proxy.server import admin
from proxy.server.health import Health
from proxy.server.services import Services
from proxy.usage import routes as usage_routes


def own_routes(services: Services) -> FastAPI:
    app = FastAPI(openapi_url=None, lifespan=lambda _: services.running())
    app.include_router(admin.router(services))
    app.include_router(memory_routes.router(services.memory, services.identities))
    app.include_router(usage_routes.router(services.usage, services.identities))
    app.add_api_route("/health", Health(services).report, methods=["GET", "HEAD"])

    @app.exception_handler(ProxyError)
    async def refused(request: Request, error: ProxyError) -> JSONResponse:
        return JSONResponse(error.body(), error.status)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return await refused(request, bad_request(f"{first['loc'][-1]}: {first['msg']}", str(first["loc"][-1])))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> JSONResponse:
        message = f"{error.detail}. The base URL for clients ends in /v1."
        return JSONResponse(ProxyError(error.status_code, "unknown_route", message).body(), error.status_code)

    return app
