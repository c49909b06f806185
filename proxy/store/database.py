"""The connection to the database, its migration, and carrying on when it fails."""

import logging
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Table, create_engine, event, inspect, select, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from proxy.errors import ProxyError
from proxy.settings.schema import Settings
from proxy.store.tables import base

log = logging.getLogger(__name__)
Result = TypeVar("Result")

FILE_NAME = "contextfold.db"
_PACKAGE = Path(__file__).parent.parent
# In a wheel the migrations are inside the package; in a checkout, beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").exists() else _PACKAGE.parent / "migrations"
_BUSY_SECONDS = 0.5
_RETRY_SECONDS = 5


class NewerDatabase(Exception):
    pass


class Database:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.data_dir / FILE_NAME
        self.problem: str | None = None
        self._retry_at = 0.0
        self._migrated = False
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": _BUSY_SECONDS},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))

    def attempt(self, work: Callable[[Connection], Result]) -> Result | None:
        """Runs `work` in a transaction. None if the database fails: a chat goes on without it."""
        if time.monotonic() < self._retry_at:
            return None
        try:
            if not self._migrated:
                self._migrate()
            with self._engine.begin() as connection:
                result = work(connection)
        except (SQLAlchemyError, OSError) as error:
            problem = str(error.orig if isinstance(error, DBAPIError) else error)
            if problem != self.problem:
                log.error("The database %s failed (%s). Serving from memory until it is back.", self.path, problem)
            self.problem, self._retry_at = problem, time.monotonic() + _RETRY_SECONDS
            return None
        self.problem = None
        return result

    def run(self, work: Callable[[Connection], Result]) -> Result:
        """Runs `work` in a transaction that is on disk when this returns, or raises a 503 that names the cause."""
        done = self.attempt(lambda connection: (work(connection),))
        if done is None:
            raise ProxyError(503, "database_unavailable", f"contextfold's database failed: {self.problem}")
        return done[0]

    def secret(self, name: str) -> bytes:
        """A random value that is made once and kept."""
        fresh, table = secrets.token_bytes(32), base.secrets

        def read(connection: Connection) -> bytes:
            query = select(table.c.value).where(table.c.name == name)
            if connection.scalar(query) is None:
                connection.execute(insert(connection, table).on_conflict_do_nothing(), {"name": name, "value": fresh})
            return bytes(connection.execute(query).scalar_one())

        return self.attempt(read) or fresh

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("*.py"))
        with self._engine.connect() as connection:
            versioned = inspect(connection).has_table("alembic_version")
            current = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else None
            if current and current not in known:
                raise NewerDatabase(
                    f"{self.path} was written by a newer contextfold. Upgrade, or use another data_dir."
                )
            if current != known[-1]:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                # The driver opens no transaction for DDL by itself, and a migration must be all or nothing.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _upgrade(connection)
                connection.commit()
        self._migrated = True


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def insert(connection: Connection, table: Table) -> sqlite.Insert:
    """An INSERT that takes ON CONFLICT clauses."""
    return sqlite.insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        statement = insert(connection, table)
        others = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(statement.on_conflict_do_update(list(table.primary_key), set_=others), rows)
