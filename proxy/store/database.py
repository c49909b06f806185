"""Transactions on the database, and carrying on when it fails."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, select
from sqlalchemy.exc import DBAPIError

from proxy.errors import ProxyError
from proxy.settings.schema import Settings
from proxy.store.backends import Backend, Fault, UnusableDatabase
from proxy.store.condition import FAILURES, Condition, cause_of
from proxy.store.migration import NewerDatabase, migrate
from proxy.store.sqlite import FILE_NAME, Sqlite
from proxy.store.tables import base
from proxy.store.upserts import insert, upsert

log = logging.getLogger(__name__)

_CHAT_WAIT_SECONDS, _DURABLE_WAIT_SECONDS = 1.0, 5.0
# A full disk still takes small writes, in the room that a failed one left.
_PROOF_BYTES = 1 << 20
_DEADLOCK = "40P01"


class Database:
    def __init__(self, settings: Settings, backend: Backend | None = None) -> None:
        self.backend = backend or _backend_of(settings)
        self.is_shared = not isinstance(self.backend, Sqlite)  # other machines may be using it
        self.location = self.backend.location
        self._condition = Condition(self.backend)
        self._is_open, self._opening = False, threading.Lock()
        self._connect_seconds = settings.storage.connect_seconds
        self._secrets: dict[str, bytes] = {}

    @property
    def problem(self) -> str | None:
        """In the driver's words. Only `check` ends a problem, since reads outlive most faults."""
        return self._condition.cause

    @property
    def fault(self) -> Fault | None:
        return self._condition.fault

    def attempt[Result](self, work: Callable[[Connection], Result]) -> Result | None:
        """Runs `work` in a transaction, and again if a deadlock or a restart of the server undid that.

        None if the database fails: a chat goes on without it, and does not wait for it a second time.
        """
        if (fault := self.fault) and not fault.is_readable:
            return None
        try:
            return self._transact(work, 0 if fault else _CHAT_WAIT_SECONDS, durable=False)
        except FAILURES as error:
            # Without waiting, even our own writes get in each other's way.
            if not (fault and self._condition.fault_of(error) is Fault.LOCKED):
                self._note(error)
            return None

    def store(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> bool:
        """Attempts an `upsert`, and says whether it worked."""

        def write(connection: Connection) -> bool:
            upsert(connection, table, rows)
            return True

        return bool(self.attempt(write))

    def run[Result](self, work: Callable[[Connection], Result]) -> Result:
        """Like `attempt`, but what `work` wrote is on disk when this returns, or it raises a 503 with the cause."""
        if self.fault and self.fault.needs_restart:
            raise _unavailable(self.problem)
        try:
            return self._transact(work, _DURABLE_WAIT_SECONDS, durable=True)
        except FAILURES as error:
            if not isinstance(error, NewerDatabase) or self._secrets:
                self._note(error)
            raise _unavailable(self.problem or cause_of(error)) from error

    def check(self) -> Fault | None:
        """Tries a write, and returns what is wrong."""
        name = f"check {secrets.token_hex(8)}"

        def write(connection: Connection) -> None:
            self.confirm_secrets(connection)
            proof = secrets.token_bytes(_PROOF_BYTES if self.fault is Fault.UNWRITABLE else 1)
            connection.execute(base.secrets.insert(), {"name": name, "value": proof})
            connection.execute(delete(base.secrets).filter_by(name=name))

        if not (self.fault and self.fault.needs_restart):
            try:
                self._transact(write, _CHAT_WAIT_SECONDS, durable=False)
                self._condition.recover()
            except FAILURES as error:
                self._note(error, Fault.UNREACHABLE)
        return self.fault

    def secret(self, name: str) -> bytes:
        """A random value that is made once and kept. For start-up: it waits for PostgreSQL, or raises.

        If the SQLite file fails, the value is made up, and nothing is stored unless the file later agrees with it.
        """
        fresh, deadline = secrets.token_bytes(32), time.monotonic() + self._connect_seconds
        while name not in self._secrets:
            try:
                self._secrets[name] = self.run(lambda connection: _secret(connection, name, fresh))
                self._condition.recover()
            except ProxyError as error:
                if isinstance(error.__cause__, NewerDatabase):
                    raise error.__cause__ from None
                if not self.is_shared:
                    self._secrets[name], self._is_open = fresh, False
                elif time.monotonic() > deadline:
                    # With a salt of its own, this replica would take every user for a stranger.
                    raise UnusableDatabase(f"cannot use {self.location} (storage.url): {self.problem}") from error
                else:
                    time.sleep(0.5)
        return self._secrets[name]

    def confirm_secrets(self, connection: Connection) -> None:
        """Rows that we wrote under a salt other than the database's would belong to nobody after a restart."""
        if any(_secret(connection, name, value) != value for name, value in list(self._secrets.items())):
            raise UnusableDatabase("another database has taken its place")

    def close(self) -> None:
        self.backend.engine.dispose()

    def _transact[Result](self, work: Callable[[Connection], Result], wait_seconds: float, *, durable: bool) -> Result:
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
                    is_undone = error.connection_invalidated or getattr(error.orig, "sqlstate", "") == _DEADLOCK
                    if tries_left and is_undone:
                        continue
                    raise
                # Never tried again: a commit that seems to have failed may have happened.
                connection.commit()
                return result

    def _open(self) -> None:
        self.backend.create()
        with self.backend.engine.connect() as connection, self._opening:
            if not self._is_open:
                connection.info.pop("tuning", None)
                migrate(self.backend, connection)
                self.confirm_secrets(connection)
                connection.commit()
                self._is_open = True

    def _note(self, error: Exception, otherwise: Fault | None = None) -> None:
        fault = self._condition.fault_of(error) or (otherwise if self._is_open else Fault.UNREACHABLE)
        if fault is None:
            log.error("The database refused a statement (%s).", cause_of(error))
            return
        self._condition.fail(fault, error)
        if not fault.is_readable:
            self._is_open = False
            self.close()


def _backend_of(settings: Settings) -> Backend:
    if settings.storage.url is None:
        return Sqlite(settings.data_dir / FILE_NAME)
    try:
        from proxy.store.postgres import Postgres
    except ImportError as error:
        raise UnusableDatabase("PostgreSQL needs its driver: install contextfold with the [postgres] extra.") from error
    return Postgres(settings.storage.url.get_secret_value())


def _unavailable(cause: str | None) -> ProxyError:
    return ProxyError(503, "database_unavailable", f"contextfold's database failed: {cause}")


def _secret(connection: Connection, name: str, fresh: bytes) -> bytes:
    query = select(base.secrets.c.value).filter_by(name=name)
    if connection.scalar(query) is None:
        connection.execute(insert(connection, base.secrets).on_conflict_do_nothing(), {"name": name, "value": fresh})
    return bytes(connection.execute(query).scalar_one())
