"""Background work is claimed, so that one replica does it. A claim lapses if that replica is lost."""

import time

from sqlalchemy import Connection, delete, update

from proxy.store.database import Database
from proxy.store.tables.base import claims
from proxy.store.upserts import insert


def claim(database: Database, owner: str, work: str, seconds: float) -> bool:
    """True if nobody else holds this work. It is then ours for so many seconds."""
    now = time.time()
    held = {"until": now + seconds, "used": now}

    def take(connection: Connection) -> bool:
        statement = insert(connection, claims).values(owner=owner, work=work, **held)
        statement = statement.on_conflict_do_update(
            index_elements=["owner", "work"], set_=held, where=claims.c.until < now
        )
        return connection.execute(statement.returning(claims.c.work)).first() is not None

    return bool(database.attempt(take))


def release(database: Database, owner: str, work: str) -> None:
    database.attempt(lambda connection: connection.execute(delete(claims).filter_by(owner=owner, work=work)))


def extend_claim(database: Database, owner: str, work: str, seconds: float) -> None:
    statement = update(claims).filter_by(owner=owner, work=work).values(until=time.time() + seconds)
    database.attempt(lambda connection: connection.execute(statement))
