"""Deletes conversation text that is too old, or that is over the size cap."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, LargeBinary, String, Table, and_, delete, exists, func, select, tuple_

from proxy.settings.storage import StorageSettings
from proxy.store.batches import batches
from proxy.store.database import Database
from proxy.store.scope import LASTING, Scope
from proxy.store.tables import tables_with
from proxy.store.tables.base import conversations, forgettings

_BATCH = 500
_ROW_BYTES = 150  # numbers, and entries in indexes
_AFTER_EVICTION = 0.9
# Work that was under way when something was forgotten may store its result for so long afterwards.
_STRAGGLER_SECONDS = 3600
# A row this young may be a new request's, whose use is not noted yet.
_UNNOTED_SECONDS = 10

_uses = conversations.alias("uses")


class Expiry:
    """Works in short transactions with pauses between them, so that requests can still write."""

    def __init__(self, settings: StorageSettings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._has_deleted = False
        self.stop = threading.Event()

    def sweep(self) -> None:
        """Raises a 503 if the database fails."""
        now = time.time()
        self._temporary(now - self._settings.temporary_minutes * 60)
        self._stragglers(now)
        cutoff = now - self._settings.keep_days * 24 * 3600
        for table in tables_with("used"):
            self._delete(table, and_(table.c.used < cutoff, *_unused_since(table, cutoff)))
        cap = self._settings.max_mb << 20
        if self._database.run(self._database.backend.size) > cap:
            self._drop(list(_least_used(self._database, cap)))
        if self._has_deleted:
            self._database.run(self._database.backend.scrub)
            self._has_deleted = False

    def _temporary(self, cutoff: float) -> None:
        query = select(_uses.c.owner, _uses.c.conversation).where(_uses.c.is_temporary, _uses.c.used < cutoff)
        self._drop([Scope(*row) for row in self._database.run(lambda connection: connection.execute(query).all())])

    def _stragglers(self, now: float) -> None:
        query = select(forgettings).where(forgettings.c.used > now - _STRAGGLER_SECONDS)
        for owner, target, forgotten in self._database.run(lambda connection: connection.execute(query).all()):
            for table in tables_with("conversation", "used"):
                late = [table.c.owner == owner, table.c.used < now - _UNNOTED_SECONDS, *_unused_since(table, forgotten)]
                self._delete(table, and_(*late, *([table.c.conversation == target] if target else [])))

    def _drop(self, scopes: Sequence[Scope]) -> None:
        # The note of use goes last: without it, what an interrupted sweep left would not be known as temporary.
        for table in sorted(tables_with("conversation", "used"), key=lambda table: table is conversations):
            for some in batches(scopes):
                # SQLite uses no index for a list of pairs, so each column is listed too.
                pairs = tuple_(table.c.owner, table.c.conversation).in_(some)
                owners, names = map(set, zip(*some, strict=True))
                self._delete(table, and_(table.c.owner.in_(owners), table.c.conversation.in_(names), pairs))

    def _delete(self, table: Table, condition: ColumnElement[bool]) -> None:
        some = select(*table.primary_key).where(condition).limit(_BATCH).correlate(None)

        def write(connection: Connection) -> int:
            # Looking first takes no lock, and most sweeps find nothing.
            if connection.execute(some.limit(1)).first() is None:
                return 0
            self._has_deleted = True
            return connection.execute(delete(table).where(tuple_(*table.primary_key).in_(some))).rowcount

        while not self.stop.is_set():
            began = time.monotonic()
            if self._database.run(write) < _BATCH:
                return
            self.stop.wait(time.monotonic() - began)


def _unused_since(table: Table, moment: float) -> list[ColumnElement[bool]]:
    if "conversation" not in table.c:
        return []
    same = (_uses.c.owner == table.c.owner, _uses.c.conversation == table.c.conversation)
    return [table.c.conversation != LASTING, ~exists().where(*same, _uses.c.used > moment).correlate(table)]


def _least_used(database: Database, cap: int) -> Iterator[Scope]:
    """The conversations that must go for the rest to be well under the cap. None if all fit under it."""
    sizes, used = Counter[Scope](), dict[Scope, float]()
    for table in tables_with("conversation", "used"):
        for owner, conversation, size, last in _sizes(database, table):
            scope = Scope(owner, conversation)
            sizes[scope] += int(size)
            used[scope] = max(last, used.get(scope, 0))
    total = sizes.total()
    for scope in sorted(used, key=used.__getitem__) if total > cap else ():
        if total <= _AFTER_EVICTION * cap:
            return
        total -= sizes[scope]
        yield scope


def _sizes(database: Database, table: Table) -> Sequence[Any]:
    def read(connection: Connection) -> Sequence[Any]:
        size: Any = _ROW_BYTES
        for column in table.c:
            if isinstance(column.type, LargeBinary):
                size += func.coalesce(func.length(column), 0)
            elif isinstance(column.type, String):
                encoded = func.octet_length(column) if database.is_shared else func.length(column.cast(LargeBinary))
                size += func.coalesce(encoded, 0)
        scope = table.c.owner, table.c.conversation
        query = select(*scope, func.sum(size), func.max(table.c.used)).where(table.c.conversation != LASTING)
        return connection.execute(query.group_by(*scope)).all()

    return database.run(read)
