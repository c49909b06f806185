"""The proxy's own endpoints."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from proxy.errors import ProxyError
from proxy.server.services import Services


def own_routes(services: Services) -> FastAPI:
    app = FastAPI(openapi_url=None, lifespan=lambda _: services.running())
    release = version("contextfold")

    @app.get("/health")
    async def health() -> dict[str, str]:
        problem = services.database.problem
        return {"status": "degraded" if problem else "ok", "database": problem or "ok", "version": release}

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> JSONResponse:
        message = f"{error.detail}. The base URL for clients ends in /v1."
        return JSONResponse(ProxyError(error.status_code, "unknown_route", message).body(), error.status_code)

    return app
