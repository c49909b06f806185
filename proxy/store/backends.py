"""All that differs between SQLite and PostgreSQL."""

import enum
from typing import Protocol

from sqlalchemy import Connection, Engine


class UnusableDatabase(ValueError):
    """A reason not to start."""


class Fault(enum.StrEnum):
    """What is wrong with a database, in words that anyone may be shown."""

    LOCKED = "locked"
    UNWRITABLE = "full or read-only"
    UNREACHABLE = "unreachable"
    DAMAGED = "damaged"
    REPLACED = "replaced"

    @property
    def is_readable(self) -> bool:
        return self in (Fault.LOCKED, Fault.UNWRITABLE)

    @property
    def needs_restart(self) -> bool:
        return self in (Fault.DAMAGED, Fault.REPLACED)


class Backend(Protocol):
    engine: Engine
    location: str  # for messages, so without a password

    def create(self) -> None: ...

    def tune(self, connection: Connection, wait_seconds: float, *, durable: bool) -> None:
        """Sets how long this connection waits for a lock, and whether its commits wait for the disk."""

    def lock_schema(self, connection: Connection) -> None:
        """Begins a transaction in which nobody else migrates."""

    def freeze(self, connection: Connection) -> None:
        """Begins a transaction that reads all tables as of one moment."""

    def fault_of(self, error: BaseException) -> Fault | None:
        """For an error of the driver. None if only the one statement was wrong."""

    def size(self, connection: Connection) -> int:
        """Bytes on disk, with indexes."""

    def verify(self, connection: Connection) -> None:
        """Raises if the data is damaged."""

    def scrub(self, connection: Connection) -> None:
        """Gives back some of the room of deleted rows, and leaves no copy of them."""
