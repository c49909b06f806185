"""All that differs between SQLite and PostgreSQL."""

import sqlite3
from pathlib import Path
from typing import Protocol

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError, OperationalError

FILE_NAME = "contextfold.db"


class UnusableDatabase(ValueError):
    """A reason not to start."""


class Backend(Protocol):
    engine: Engine
    location: str  # for messages, so without a password

    def create(self) -> None: ...

    def tune(self, connection: Connection, wait_seconds: float, *, durable: bool) -> None:
        """Sets how long this connection waits for a lock, and whether its commits wait for the disk."""

    def lock_schema(self, connection: Connection) -> None:
        """Begins a transaction in which nobody else migrates."""

    def is_outage(self, error: DBAPIError) -> bool:
        """False if only this one statement was at fault."""

    def is_lost(self, error: Exception) -> bool:
        """False if it can still be read, as when it is locked or its disk is full."""

    def scrub(self, connection: Connection) -> None:
        """Gives back the room of deleted rows, and leaves no copy of them."""


class Sqlite:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.location = str(self.path)
        # `mode=rw`: a file that SQLite made by itself would be readable by everyone.
        url = URL.create("sqlite", database=self.path.absolute().as_uri(), query={"mode": "rw", "uri": "true"})
        self.engine = create_engine(url, hide_parameters=True, max_overflow=-1)
        event.listen(self.engine, "connect", lambda connection, _: connection.execute("PRAGMA secure_delete=ON"))

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)

    def tune(self, connection: Connection, wait_seconds: float, *, durable: bool) -> None:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={wait_seconds * 1000:.0f}")
        connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        # The driver opens no transaction for DDL by itself, and a migration must be all or nothing.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def is_outage(self, error: DBAPIError) -> bool:
        return type(error.orig) in (sqlite3.OperationalError, sqlite3.DatabaseError)

    def is_lost(self, error: Exception) -> bool:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        return code not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)

    def scrub(self, connection: Connection) -> None:
        driver = connection.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        # Only a script runs this pragma to its end: a statement frees one page.
        driver.executescript("PRAGMA incremental_vacuum(2048); PRAGMA wal_checkpoint(TRUNCATE)")


class Postgres:
    # Without these, a server that vanishes from the network holds a query for a quarter of an hour.
    _DEFAULTS = (
        ("connect_timeout", "2"),
        ("tcp_user_timeout", "5000"),
        ("keepalives_idle", "2"),
        ("keepalives_interval", "1"),
        ("application_name", "contextfold"),
        ("client_encoding", "utf8"),
    )

    def __init__(self, address: str) -> None:
        url = make_url(address)
        self.location = URL.create(
            "postgresql", url.username, None, url.host, url.port, url.database
        ).render_as_string()
        url = url.set(drivername="postgresql+psycopg", query={**dict(self._DEFAULTS), **url.query})
        try:
            self.engine = create_engine(url, hide_parameters=True, pool_size=8, max_overflow=8, pool_timeout=5)
        except ImportError as error:
            raise UnusableDatabase(
                "PostgreSQL needs its driver: install contextfold with the [postgres] extra."
            ) from error

    def create(self) -> None:
        """The database itself is its administrator's to make."""

    def tune(self, connection: Connection, wait_seconds: float, *, durable: bool) -> None:
        # Here 0 would mean for ever. Every commit is durable.
        connection.exec_driver_sql(f"SET lock_timeout = {max(wait_seconds * 1000, 50):.0f}")

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('contextfold ' || current_schema()))")

    def is_outage(self, error: DBAPIError) -> bool:
        # Classes of SQLSTATE: bad data, a broken constraint, a conflict with another transaction, too large a value.
        state = getattr(error.orig, "sqlstate", None)
        return not state.startswith(("22", "23", "40", "54")) if state else isinstance(error, OperationalError)

    def is_lost(self, error: Exception) -> bool:
        # A lock that timed out, a full disk, a server that has become read-only.
        return getattr(getattr(error, "orig", None), "sqlstate", None) not in ("55P03", "53100", "25006")

    def scrub(self, connection: Connection) -> None:
        """Autovacuum does it."""
