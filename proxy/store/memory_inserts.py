"""Which memories a chat was given, and where. Only ids are kept, so an edit or a delete shows at once."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from proxy.store.scope import Scope
from proxy.store.tables.memories import memory_inserts as table
from proxy.store.upserts import upsert

Attached = dict[int, list[str]]  # memory ids by position

# A record holds all that is attached, and is renewed as the chat grows, so that a lookup never goes far back.
_LOOK_BACK = 96
RENEW_AFTER = 16

_LOOKUP = select(table.c.history, table.c.anchor, table.c.attached).where(
    table.c.owner == bindparam("owner"), table.c.history.in_(bindparam("keys", expanding=True))
)


class Record(NamedTuple):
    length: int  # of the history that it was made for
    anchor: int  # of the fold that was in force, or 0
    attached: Attached


def latest(connection: Connection, owner: str, keys: Sequence[bytes]) -> Record | None:
    """`keys` is a conversation's running hash."""
    lengths = {keys[length]: length for length in range(max(len(keys) - _LOOK_BACK, 1), len(keys))}
    rows = connection.execute(_LOOKUP, {"owner": owner, "keys": list(lengths)}).all()
    if not rows:
        return None
    history, anchor, attached = max(rows, key=lambda row: lengths[row.history])
    return Record(lengths[history], anchor, dict(json.loads(attached)))


def save(connection: Connection, scope: Scope, history: bytes, record: Record) -> None:
    row = {"history": history, "anchor": record.anchor, "attached": json.dumps(list(record.attached.items()))}
    upsert(connection, table, [scope._asdict() | row | {"used": time.time()}])
