"""Memory as the proxy uses it."""

from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.folding.aids import Source
from proxy.models.calls import ModelCalls
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.vectors.service import Vectors


class Memory:
    def __init__(self, settings: Settings, database: Database, calls: ModelCalls, vectors: Vectors, note: Note) -> None:
        pass

    def source(self, exchange: Exchange) -> Source | None:
        """Called on the event loop for each request, so it must be quick."""
        return None

    def after(self, exchange: Exchange) -> None:
        """Called on the event loop after each accepted request, so it must be quick."""

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
