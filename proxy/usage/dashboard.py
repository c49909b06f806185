"""Serves the dashboard's files. They are public: the page fetches its data with the viewer's key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

_FOLDER = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
        " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def router() -> APIRouter:
    routes = APIRouter()
    files = {path.name: path for path in _FOLDER.glob("*") if path.suffix in _TYPES}

    @routes.get("/dashboard")
    async def page() -> FileResponse:
        return await asset("index.html")

    @routes.get("/dashboard/{name}")
    async def asset(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], headers=_HEADERS, media_type=_TYPES[files[name].suffix])

    return routes
