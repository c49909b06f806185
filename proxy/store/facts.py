"""What errors and reported usage have taught us about a model."""

import time
from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

from sqlalchemy import Connection, case, func, select

from proxy.store.database import Database
from proxy.store.tables.folding import model_facts
from proxy.store.upserts import insert

_WINDOW_COLUMNS = ("window", "window_is_guess", "window_expires")


class ModelKey(NamedTuple):
    tenant: str  # limits differ from key to key, and no caller may teach us about another's
    upstream: str
    model: str


@dataclass(frozen=True)
class Facts:
    window: int | None = None
    window_is_guess: bool = False
    window_expires: float = 0
    ratio: float | None = None


def read_facts(database: Database, key: ModelKey) -> Facts | None:
    query = select(*(model_facts.c[field.name] for field in fields(Facts))).filter_by(**key._asdict())
    row = database.attempt(lambda connection: connection.execute(query).first())
    return Facts(*row) if row else None


def write_facts(database: Database, key: ModelKey, facts: Facts) -> None:
    """Keeps what another replica has learned and this one has not read yet."""
    row = key._asdict() | asdict(facts) | {"used": time.time()}

    def write(connection: Connection) -> None:
        statement = insert(connection, model_facts).values(row)
        new, old = statement.excluded, model_facts.c
        is_later = new.window_expires >= old.window_expires
        changes = {name: case((is_later, new[name]), else_=old[name]) for name in _WINDOW_COLUMNS}
        merged = {**changes, "ratio": func.coalesce(new.ratio, old.ratio), "used": new.used}
        connection.execute(statement.on_conflict_do_update(index_elements=list(model_facts.primary_key), set_=merged))

    database.attempt(write)
