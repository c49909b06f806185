"""Plans, writes and finds summaries."""

from collections.abc import Sequence

from proxy.conversation.layout import Summary
from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.models.calls import ModelCalls
from proxy.settings.schema import Settings
from proxy.store.database import Database


class Summaries:
    def __init__(self, settings: Settings, database: Database, calls: ModelCalls, note: Note) -> None:
        pass

    def ready(self, exchange: Exchange) -> Sequence[Summary]:
        """The summaries of this very history. Called in a worker thread, when a fold is made."""
        return ()

    def after(self, exchange: Exchange) -> None:
        """Called on the event loop after each accepted request, so it must be quick."""

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
