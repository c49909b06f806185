"""Conversation text expires some time after its last use."""

import time

from sqlalchemy import Connection, delete, update

from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.tables import metadata

_EXPIRING = [table for table in metadata.sorted_tables if "used" in table.c]


def mark_used(database: Database, scope: Scope) -> None:
    def write(connection: Connection) -> None:
        for table in _EXPIRING:
            if "conversation" in table.c:
                connection.execute(update(table).filter_by(**scope._asdict()).values(used=time.time()))

    database.attempt(write)


def expire(database: Database, keep_seconds: float) -> None:
    def write(connection: Connection) -> None:
        for table in _EXPIRING:
            connection.execute(delete(table).where(table.c.used < time.time() - keep_seconds))

    database.attempt(write)
