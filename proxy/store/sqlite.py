"""The default database: one file."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import OperationalError

from proxy.store.backends import Fault

FILE_NAME = "contextfold.db"
_JOURNAL_TRIES = 20
_FAULTS = {
    sqlite3.SQLITE_BUSY: Fault.LOCKED,
    sqlite3.SQLITE_PROTOCOL: Fault.LOCKED,
    sqlite3.SQLITE_FULL: Fault.UNWRITABLE,
    sqlite3.SQLITE_IOERR: Fault.UNWRITABLE,
    sqlite3.SQLITE_READONLY: Fault.UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: Fault.UNREACHABLE,
    sqlite3.SQLITE_CORRUPT: Fault.DAMAGED,
    sqlite3.SQLITE_NOTADB: Fault.DAMAGED,
}


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.path, self.location = path, str(path)
        # `mode=rw`: a file that SQLite made by itself would be readable by everyone.
        url = URL.create("sqlite", database=path.absolute().as_uri(), query={"mode": "rw", "uri": "true"})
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
        # When two processes change the journal mode at once, one fails without waiting.
        for tries_left in reversed(range(_JOURNAL_TRIES)):
            try:
                connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
                break
            except OperationalError:
                if not tries_left:
                    raise
                time.sleep(0.05)
        # The driver opens no transaction for DDL by itself, and a migration must be all or nothing.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def freeze(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def fault_of(self, error: BaseException) -> Fault | None:
        return _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)

    def size(self, connection: Connection) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(connection.exec_driver_sql(query).scalar_one())

    def verify(self, connection: Connection) -> None:
        if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
            error = sqlite3.DatabaseError("database disk image is malformed")
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error

    def scrub(self, connection: Connection) -> None:
        driver = connection.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        # Only a script runs the vacuum to its end: a statement frees one page.
        driver.executescript("PRAGMA incremental_vacuum(4096); PRAGMA wal_checkpoint(PASSIVE)")
        # Truncating the log stops writers, so the slow copying is done before, and it waits only briefly for readers.
        wait = driver.execute("PRAGMA busy_timeout").fetchone()[0]
        driver.executescript(f"PRAGMA busy_timeout=200; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout={wait}")
