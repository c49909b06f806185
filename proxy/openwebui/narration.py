"""Puts the shield, and the narrator behind it, between a reply and Open WebUI."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from proxy.exchange.exchange import Exchange
from proxy.http import Connection
from proxy.openwebui.narrator import Narrator
from proxy.openwebui.shield import Shield
from proxy.openwebui.wording import BROKEN_OFF, OUR_FAULT, figures
from proxy.settings.openwebui import OpenWebUISettings
from proxy.usage.service import Usage


@contextlib.asynccontextmanager
async def narrated(
    connection: Connection, exchange: Exchange, usage: Usage, settings: OpenWebUISettings
) -> AsyncIterator[None]:
    """For a client that may be Open WebUI. All that it is sent meanwhile goes through `connection.send`."""
    client, narrator, progress = replace(connection), None, None
    if settings.enabled and exchange.client.is_open_webui and not exchange.client.is_task:
        narrator = Narrator(client, exchange, lambda: figures(exchange, usage.take_memory_operations(exchange.scope)))
        if exchange.request.body.get("stream"):
            progress = asyncio.create_task(narrator.show_progress(settings.progress_after))
    connection.send = Shield(replace(connection, send=narrator.send) if narrator else client).send
    try:
        yield
    except Exception:
        if narrator:
            await narrator.close(OUR_FAULT)
        raise
    else:
        if narrator:
            await narrator.close(BROKEN_OFF)
    finally:
        if progress:
            progress.cancel()
        connection.send, connection.started = client.send, client.started
