"""Transactions on the database, and carrying on when it fails."""

import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError, StatementError

from proxy.errors import ProxyError
from proxy.settings.schema import Settings
from proxy.store.backends import FILE_NAME, Backend, Postgres, Sqlite, UnusableDatabase
from proxy.store.migration import NewerDatabase, migrate
from proxy.store.tables import base

__all__ = ["Database", "NewerDatabase", "UnusableDatabase", "insert", "upsert"]

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_CHAT_WAIT_SECONDS, _DURABLE_WAIT_SECONDS = 1.0, 5.0
_RECONNECT_SECONDS = 2
# A problem stands for so long after the last failure, even if smaller writes succeed: a full disk takes some.
_DOUBT_SECONDS = 3
_DEADLOCK = "40P01"
_FAILURES = (SQLAlchemyError, sqlite3.Error, OSError, UnusableDatabase)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = settings.storage.url
        self.is_shared = url is not None  # other machines may be using it
        self.backend: Backend = Postgres(url.get_secret_value()) if url else Sqlite(settings.data_dir)
        self.location = self.backend.location
        self.path = self.location if url else settings.data_dir / FILE_NAME
        self.problem: str | None = None
        self._connect_seconds = settings.storage.connect_seconds
        self._failed_at = self._reconnect_at = 0.0
        self._is_open, self._opening = False, threading.Lock()
        self._secrets: dict[str, bytes] = {}

    def attempt(self, work: Callable[[Connection], Result]) -> Result | None:
        """Runs `work` in a transaction, again if that was undone by a deadlock or a restart of the server.

        None if the database fails: a chat goes on without it.
        """
        if time.monotonic() < self._reconnect_at:
            return None
        try:
            return self._transact(work, 0 if self.problem else _CHAT_WAIT_SECONDS, durable=False)
        except _FAILURES as error:
            self._note(error)
            return None

    def run(self, work: Callable[[Connection], Result]) -> Result:
        """Like `attempt`, but what `work` wrote is on disk when this returns, or it raises a 503 with the cause."""
        try:
            return self._transact(work, _DURABLE_WAIT_SECONDS, durable=True)
        except _FAILURES as error:
            self._note(error)
            raise ProxyError(503, "database_unavailable", f"contextfold's database failed: {_cause(error)}") from error

    def check(self) -> str | None:
        """Tries a write, and returns what is wrong. Only this ends a problem, since reads outlive most faults."""
        row = {"owner": "", "work": f"check {secrets.token_hex(1)}", "until": 0, "used": time.time()}

        def write(connection: Connection) -> bool:
            upsert(connection, base.claims, [row])
            return True

        if self.attempt(write) and self.problem and time.monotonic() - self._failed_at > _DOUBT_SECONDS:
            log.warning("The database %s works again.", self.location)
            self.problem = None
        return self.problem

    def secret(self, name: str) -> bytes:
        """A random value that is made once and kept. Called at start-up, which it stops if that would be unsafe."""
        fresh, deadline = secrets.token_bytes(32), time.monotonic() + self._connect_seconds
        while name not in self._secrets:
            try:
                self._secrets[name] = self._transact(
                    lambda connection: _secret(connection, name, fresh), _DURABLE_WAIT_SECONDS, durable=True
                )
                self.problem = None
            except UnusableDatabase:
                raise
            except _FAILURES as error:
                self._note(error)
                if not self.is_shared:
                    self._secrets[name], self._is_open = fresh, False
                elif time.monotonic() < deadline:
                    time.sleep(0.5)
                else:
                    # With a salt of its own, this replica would take every user for a stranger.
                    raise UnusableDatabase(f"cannot use {self.location}: {_cause(error)}") from error
        return self._secrets[name]

    def close(self) -> None:
        self.backend.engine.dispose()

    def _transact(self, work: Callable[[Connection], Result], wait_seconds: float, *, durable: bool) -> Result:
        tries_left = 3
        while True:
            if not self._is_open:
                self._open()
            with self.backend.engine.connect() as connection:
                try:
                    if connection.info.get("tuning") != (wait_seconds, durable):
                        self.backend.tune(connection, wait_seconds, durable=durable)
                        connection.commit()
                        connection.info["tuning"] = wait_seconds, durable
                    result = work(connection)
                except DBAPIError as error:
                    tries_left -= 1
                    if tries_left and (
                        error.connection_invalidated or getattr(error.orig, "sqlstate", "") == _DEADLOCK
                    ):
                        continue
                    raise
                # Never tried again: a commit that seems to have failed may have happened.
                connection.commit()
                return result

    def _open(self) -> None:
        with self._opening:
            if self._is_open:
                return
            self.backend.create()
            with self.backend.engine.connect() as connection:
                connection.info.pop("tuning", None)
                migrate(self.backend, connection)
                if any(_secret(connection, name, value) != value for name, value in list(self._secrets.items())):
                    raise UnusableDatabase("it was unreadable at start-up or has been replaced. Restart contextfold.")
                connection.commit()
            self._is_open = True

    def _note(self, error: Exception) -> None:
        cause = _cause(error)
        is_outage = self.backend.is_outage(error) if isinstance(error, DBAPIError) else True
        if not is_outage or type(error) is StatementError:
            log.error("The database refused a statement (%s).", cause)
            return
        if cause != self.problem:
            log.error("The database %s failed (%s). Chats go on without it.", self.location, cause)
        self.problem, self._failed_at = cause, time.monotonic()
        if self.backend.is_lost(error):
            # What comes back may be another file or a restored copy, so it is opened afresh.
            self._reconnect_at, self._is_open = self._failed_at + _RECONNECT_SECONDS, False
            self.close()


def _cause(error: Exception) -> str:
    # PostgreSQL's further lines quote the row.
    return str(error.orig if isinstance(error, StatementError) else error).partition("\n")[0]


def _secret(connection: Connection, name: str, fresh: bytes) -> bytes:
    query = select(base.secrets.c.value).filter_by(name=name)
    if connection.scalar(query) is None:
        connection.execute(insert(connection, base.secrets).on_conflict_do_nothing(), {"name": name, "value": fresh})
    return bytes(connection.execute(query).scalar_one())


def insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes ON CONFLICT clauses. Give those their arguments by name: the two orders differ."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        statement = insert(connection, table)
        others = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=others), rows)
