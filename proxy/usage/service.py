"""Takes numbers from requests and background work, and keeps them."""

from proxy.exchange.activity import Activity
from proxy.exchange.exchange import Exchange
from proxy.exchange.report import Report
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.store.scope import Scope


class Usage:
    def __init__(self, settings: Settings, database: Database) -> None:
        pass

    def record(self, report: Report, exchange: Exchange | None) -> None:
        """Called on the event loop after every request. `exchange` is None if its body could not be read."""

    def note(self, activity: Activity) -> None:
        """May be called from any thread."""

    def take_memory_operations(self, scope: Scope) -> dict[str, int]:
        """Counts by kind since this was last asked, for the next turn's tooltip. From memory only."""
        return {}

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""

    def close(self) -> None:
        """Writes what is still waiting."""
