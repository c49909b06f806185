"""What errors and reported usage have taught us about a model."""

import time
from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

from sqlalchemy import select

from proxy.store.database import Database, upsert
from proxy.store.tables.folding import model_facts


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
    row = key._asdict() | asdict(facts) | {"used": time.time()}
    database.attempt(lambda connection: upsert(connection, model_facts, [row]))
