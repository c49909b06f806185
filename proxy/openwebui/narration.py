"""Adds status lines and figures to the replies that go to Open WebUI."""

import contextlib
from collections.abc import AsyncIterator

from proxy.exchange.exchange import Exchange
from proxy.http import Connection
from proxy.settings.openwebui import OpenWebUISettings
from proxy.usage.service import Usage


@contextlib.asynccontextmanager
async def narrated(
    connection: Connection, exchange: Exchange, usage: Usage, settings: OpenWebUISettings
) -> AsyncIterator[None]:
    """Entered for Open WebUI only. All that it is sent, refusals included, goes through `connection.send` meanwhile."""
    yield
