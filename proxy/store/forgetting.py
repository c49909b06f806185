"""Deletes all that is stored about one user or one conversation."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from proxy.store.database import Database
from proxy.store.memory_forgetting import forget_chat, owner_queries
from proxy.store.tables import tables_with
from proxy.store.tables.base import forgettings
from proxy.store.upserts import upsert

CONVERSATION_ID = r"^conv_[0-9a-f]{24}$"


class Forgetting(NamedTuple):
    owner: str
    conversation: str  # "" for all that the owner had
    at: float


def forget(database: Database, owner: str, conversation: str | None = None) -> dict[str, int]:
    """All or nothing. Returns the number of rows deleted from each table that had any."""
    where = {"owner": owner} if conversation is None else {"owner": owner, "conversation": conversation}
    tables = [table for table in tables_with(*where) if table is not forgettings]

    def write(connection: Connection) -> dict[str, int]:
        counts = {table.name: connection.execute(delete(table).filter_by(**where)).rowcount for table in tables}
        if conversation:
            counts |= forget_chat(connection, owner, conversation)
        # Only then, or anyone could fill the table by asking.
        if any(counts.values()):
            upsert(connection, forgettings, [{"owner": owner, "target": conversation or "", "used": time.time()}])
        return {name: count for name, count in counts.items() if count}

    if deleted := database.run(write):
        database.attempt(database.backend.scrub)
    return deleted


def owner_of(database: Database, conversation: str) -> str | None:
    """Ids are hashed with their owner, so there is one at most."""
    by_text = (select(t.c.owner).filter_by(conversation=conversation).limit(1) for t in tables_with("conversation"))
    # Memories outlive all else.
    queries = [*by_text, *owner_queries(conversation)]
    return database.run(lambda connection: next(filter(None, map(connection.scalar, queries)), None))


def forgotten_since(database: Database, moment: float) -> set[Forgetting] | None:
    query = select(forgettings).where(forgettings.c.used > moment)

    def read(connection: Connection) -> set[Forgetting]:
        database.confirm_secrets(connection)
        return {Forgetting(*row) for row in connection.execute(query)}

    return database.attempt(read)
