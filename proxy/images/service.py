"""Chooses how each image reaches the model."""

from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.folding.aids import Source
from proxy.models.calls import ModelCalls
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.vectors.service import Vectors
from proxy.wire.request import Reader, Request


class Images:
    def __init__(
        self, settings: Settings, database: Database, calls: ModelCalls, vectors: Vectors, reader: Reader, note: Note
    ) -> None:
        pass

    async def prepare(self, exchange: Exchange, received: Request) -> Request:
        """The request to plan: `received` itself where nothing changes. Changed `entries` are sent as a rewrite."""
        return received

    def learn_from_refusal(self, exchange: Exchange, status: int, body: bytes) -> bool:
        """True if the provider refused an image, so that preparing the request again gives another."""
        return False

    def source(self, exchange: Exchange) -> Source | None:
        """Called on the event loop for each request, so it must be quick."""
        return None

    def after(self, exchange: Exchange) -> None:
        """Called on the event loop after each accepted request, so it must be quick."""

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
