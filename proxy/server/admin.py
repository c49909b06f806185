"""Endpoints that delete what is stored."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Request

from proxy.errors import ProxyError
from proxy.http import Connection
from proxy.server.services import Services
from proxy.store.forgetting import CONVERSATION_ID, owner_of
from proxy.wire.body import Json


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix="/v1/context")

    async def forget(owner: str | None, conversation: str | None, missing: str) -> dict[str, int]:
        # Usage records that still wait would be written after the deletion.
        await asyncio.to_thread(services.usage.flush)
        if not owner or not (rows := await services.retention.forget(owner, conversation)):
            raise ProxyError(404, "not_found", missing)
        return rows

    @routes.delete("/user")
    async def forget_user(request: Request) -> Json:
        if request.query_params:
            # Passing over `?user=ann` would delete someone else's data.
            raise ProxyError(400, "invalid_request", "This call takes no parameters. Name the user in X-Context-User.")
        caller = services.identities.viewer(Connection.of(request))
        missing = "Nothing is stored for this user. Send the same key and X-Context-User as the user's chats do."
        rows = await forget(caller.owner, None, missing)
        return {"object": "context.user.deleted", "id": caller.user, "deleted": True, "rows": rows}

    @routes.delete("/conversations/{conversation}")
    async def forget_conversation(
        request: Request, conversation: Annotated[str, Path(pattern=CONVERSATION_ID)]
    ) -> Json:
        caller = services.identities.viewer(Connection.of(request))
        owner: str | None = caller.owner
        if caller.is_admin:
            await services.retention.flush()
            owner = await asyncio.to_thread(owner_of, services.database, conversation)
        missing = "This user has no such conversation. Its id is in the X-Context-Conversation header of its replies."
        rows = await forget(owner, conversation, missing)
        return {"object": "context.conversation.deleted", "id": conversation, "deleted": True, "rows": rows}

    return routes
