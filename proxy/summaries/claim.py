"""One replica at a time writes a conversation's summaries."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from proxy.store.claims import claim, extend_claim, release
from proxy.store.database import Database
from proxy.store.scope import Scope

_LOOKS = 5


@contextlib.asynccontextmanager
async def claimed(database: Database, scope: Scope, seconds: float) -> AsyncIterator[bool]:
    """The claim is short and renewed while we work. Waiting one out therefore tells a lost replica from a busy one."""
    terms = database, scope.owner, f"summaries {scope.conversation}"

    async def renew() -> None:
        while True:
            await asyncio.sleep(seconds / 3)
            await asyncio.to_thread(extend_claim, *terms, seconds)

    for looks_left in range(_LOOKS + 1, -1, -1):
        if await asyncio.to_thread(claim, *terms, seconds):
            break
        if not looks_left:
            yield False
            return
        await asyncio.sleep(seconds / _LOOKS)
    renewing = asyncio.create_task(renew())
    try:
        yield True
    finally:
        renewing.cancel()
        await asyncio.to_thread(release, *terms)
