"""/v1/memories."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse

from proxy.access.identity import Caller, Identities
from proxy.errors import ProxyError, bad_request
from proxy.http import Connection
from proxy.memory.library import MAX_FOUND
from proxy.memory.service import Memory
from proxy.memory.views import holders_view
from proxy.store.memories import Origin
from proxy.wire.body import Json, parse_object

_PATH = "/v1/memories"
_ID = r"^[\w-]{0,64}$"
_BYTES_PER_CHARACTER = 12  # a surrogate pair, escaped


def router(memory: Memory, identities: Identities) -> APIRouter:
    api = APIRouter()

    def admin(request: Request) -> Caller:
        if not (viewer := identities.viewer(Connection.of(request))).is_admin:
            raise ProxyError(403, "admin_only", "Only the admin may see other users' memories.")
        return viewer

    async def user(request: Request, owner: Annotated[str | None, Query(pattern=_ID)] = None) -> Caller:
        if owner is None:
            if (viewer := identities.viewer(Connection.of(request))).user is None:
                message = "Memories belong to a user. Name one in X-Context-User, or serve with --single-user."
                raise ProxyError(400, "user_required", message)
            return viewer
        admin(request)
        if not owner or not (found := await asyncio.to_thread(memory.library.holders, owner)):
            raise ProxyError(404, "owner_not_found", f"There is no such owner. {_PATH}/owners lists them.", "owner")
        return Caller(found[0].tenant, found[0].name, owner)

    @api.get(f"{_PATH}/owners", dependencies=[Depends(admin)])
    def owners() -> JSONResponse:
        return JSONResponse(holders_view(memory.library.holders()))

    _add_reading(api, memory, Depends(user))
    _add_changing(api, memory, Depends(user))
    return api


def _add_reading(api: APIRouter, memory: Memory, user: object) -> None:
    library = memory.library

    @api.get(_PATH)
    async def listing(
        caller: Annotated[Caller, user],
        limit: Annotated[int, Query(ge=1, le=MAX_FOUND)] = 100,
        after: Annotated[str, Query(pattern=_ID)] = "",
        query: Annotated[str, Query(max_length=2000)] = "",
    ) -> JSONResponse:
        if not query.strip():
            found = await asyncio.to_thread(library.page, caller, limit + 1, after)
        else:
            found = await asyncio.to_thread(library.search, caller, query.strip())
            memory.embed_later(caller)
            if after and after not in (ids := [entry.id for entry in found]):
                raise bad_request("after is not among the results of this search any more. Search again.", "after")
            found = found[ids.index(after) + 1 :] if after else found
        return JSONResponse(library.views.listing(found[:limit], has_more=len(found) > limit))

    @api.get(_PATH + "/{memory_id}")
    def one(caller: Annotated[Caller, user], memory_id: str) -> JSONResponse:
        return JSONResponse(library.views.memory(library.get(caller, memory_id)))

    @api.get(_PATH + "/{memory_id}/history")
    def history(caller: Annotated[Caller, user], memory_id: str) -> JSONResponse:
        return JSONResponse(library.views.history(*library.history(caller, memory_id)))


def _add_changing(api: APIRouter, memory: Memory, user: object) -> None:
    library = memory.library
    body_bytes = max(_BYTES_PER_CHARACTER * library.settings.max_characters, 1 << 20)

    @api.post(_PATH)
    async def add(caller: Annotated[Caller, user], request: Request) -> JSONResponse:
        content, standing = await _fields(request, body_bytes)
        if content is None:
            raise bad_request('Give the text in content, as in {"content": "I live in Lisbon."}.', "content")
        added = await asyncio.to_thread(library.add, caller, content, Origin.API, standing)
        memory.embed_later(caller)
        return JSONResponse(library.views.memory(added))

    @api.patch(_PATH + "/{memory_id}")
    async def edit(caller: Annotated[Caller, user], memory_id: str, request: Request) -> JSONResponse:
        content, standing = await _fields(request, body_bytes)
        edited = await asyncio.to_thread(library.edit, caller, memory_id, content, Origin.API, standing)
        memory.embed_later(caller)
        return JSONResponse(library.views.memory(edited))

    @api.post(_PATH + "/{memory_id}/restore")
    def restore(caller: Annotated[Caller, user], memory_id: str) -> JSONResponse:
        return JSONResponse(library.views.listing(library.restore(caller, memory_id)))

    @api.delete(_PATH + "/{memory_id}")
    def delete(caller: Annotated[Caller, user], memory_id: str) -> JSONResponse:
        library.delete(caller, memory_id)
        return JSONResponse({"id": memory_id, "object": "memory.deleted", "deleted": True})

    # With an empty id, a script's delete must fail and not be redirected to the route that deletes all.
    @api.delete(_PATH + "/")
    def delete_nothing() -> None:
        raise bad_request(f"The id is missing. To delete all, use {_PATH} without the final slash.")

    @api.delete(_PATH)
    def delete_all(caller: Annotated[Caller, user], request: Request) -> JSONResponse:
        if unknown := sorted(request.query_params.keys() - {"owner"}):
            raise bad_request(f"This deletes all of a user's memories, and takes no {unknown[0]}.", unknown[0])
        return JSONResponse({"object": "memory.deleted", "deleted": True, "count": library.clear(caller)})


async def _fields(request: Request, limit: int) -> tuple[str | None, bool | None]:
    try:
        raw = await Connection.of(request).body(limit)
    except ProxyError as error:
        raise bad_request("This is far longer than a memory can be (memory.max_characters).", "content") from error
    body: Json = parse_object(raw)
    content, standing = body.get("content"), body.get("standing")
    if not isinstance(content, str | None):
        raise bad_request("content must be a string.", "content")
    if not isinstance(standing, bool | None):
        raise bad_request("standing must be true or false.", "standing")
    return content, standing
