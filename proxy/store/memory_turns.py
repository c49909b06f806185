"""Each turn of a user is read for memories once, by one replica."""

import time

from sqlalchemy import Connection, select, update

from proxy.store.tables.memories import memory_turns as table
from proxy.store.upserts import insert


def claim_new(connection: Connection, owner: str, turn: bytes, said: float, seconds: float) -> bool:
    statement = insert(connection, table).values(owner=owner, turn=turn, said=said, claimed_until=said + seconds)
    return connection.execute(statement.on_conflict_do_nothing().returning(table.c.turn)).first() is not None


def claim_lost(connection: Connection, owner: str, turn: bytes, seconds: float) -> float | None:
    """Takes over a turn whose reader never finished. Returns when it was said."""
    now = time.time()
    lapsed = update(table).filter_by(owner=owner, turn=turn).where(table.c.claimed_until < now)
    said: float | None = connection.scalar(lapsed.values(claimed_until=now + seconds).returning(table.c.said))
    return said


def is_claimed(connection: Connection, owner: str, turn: bytes) -> bool:
    """False once another reader has finished it, or the owner has been forgotten."""
    return connection.scalar(select(table.c.claimed_until).filter_by(owner=owner, turn=turn)) is not None


def has_any(connection: Connection, owner: str) -> bool:
    return connection.scalar(select(table.c.turn).filter_by(owner=owner).limit(1)) is not None


def release(connection: Connection, owner: str, turn: bytes, *, is_read: bool) -> None:
    unread = update(table).filter_by(owner=owner, turn=turn).where(table.c.claimed_until.is_not(None))
    connection.execute(unread.values(claimed_until=None if is_read else 0))
