"""Stores summaries under the content of their ranges, and keeps each conversation's account."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select, update

from proxy.conversation.history import Conversation
from proxy.conversation.items import Item
from proxy.conversation.layout import Summary
from proxy.store.batches import batches
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.tables.summaries import summaries
from proxy.store.tables.summaries import summary_accounts as accounts
from proxy.store.upserts import insert, upsert

_LOOKUP = select(summaries).where(
    summaries.c.owner == bindparam("owner"), summaries.c.opening.in_(bindparam("keys", expanding=True))
)


class Mark(NamedTuple):
    """Where a request's newest turn began, and the item before it."""

    position: int
    fingerprint: bytes

    @classmethod
    def at(cls, conversation: Conversation, position: int) -> Mark:
        return cls(position, conversation.items[position - 1].fingerprint if position else b"")

    def is_passed_by(self, conversation: Conversation) -> bool:
        """Whether this history goes on from the marked one. A retry, or another question on it, does not."""
        return self.position < conversation.newest and self == Mark.at(conversation, self.position)


class Account(NamedTuple):
    forwarded: int
    spent: int
    mark: Mark  # of the request before


def find(
    database: Database, owner: str, conversation: Conversation, count: Callable[[str], int]
) -> list[Summary] | None:
    """This history's ranges that are paid for, in order. Blocks do not overlap. None if the database fails."""
    items, starts = conversation.items, conversation.unit_starts
    keys = list({items[start].fingerprint for start in starts})
    rows = database.attempt(lambda connection: _rows(connection, owner, keys))
    if rows is None:
        return None
    opening: dict[bytes, list[Row[Any]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.text, -row.length)):
        opening[row.opening].append(row)
    found, covered = [], 0
    for start in starts:
        for row in opening.get(items[start].fingerprint, ()):
            end = start + row.length
            if (row.length == 1 or start >= covered) and row.content == _content(items[start:end]):
                found.append(Summary(start, end, row.text, count(row.text)))
                covered = end if row.length > 1 else covered
    return found


def save(database: Database, scope: Scope, written: Sequence[tuple[Sequence[Item], str]]) -> None:
    """Nothing is saved for a conversation that has been forgotten meanwhile."""
    shared = {**scope._asdict(), "used": time.time()}
    rows = [
        shared | {"opening": items[0].fingerprint, "content": _content(items), "length": len(items), "text": text}
        for items, text in written
    ]
    database.attempt(lambda connection: upsert(connection, summaries, rows if _charge(connection, scope, 0) else []))


def visit(database: Database, scope: Scope, forwarded: int, mark: Mark) -> Account | None:
    """Adds to the tokens forwarded, and moves the mark."""
    latest = {"mark_position": mark.position, "mark_fingerprint": mark.fingerprint, "used": time.time()}

    def write(connection: Connection) -> Account:
        statement = insert(connection, accounts).values(**scope._asdict(), **latest, forwarded=forwarded, spent=0)
        statement = statement.on_conflict_do_update(
            index_elements=list(scope._fields), set_={"forwarded": accounts.c.forwarded + forwarded}
        )
        row = connection.execute(statement.returning(accounts)).one()
        connection.execute(update(accounts).filter_by(**scope._asdict()).values(latest))
        return Account(row.forwarded, row.spent, Mark(row.mark_position, row.mark_fingerprint))

    return database.attempt(write)


def reserve(database: Database, scope: Scope, tokens: int, share: float) -> bool:
    """Charges a call before it is made, unless that would take the spending above its share."""
    within = accounts.c.spent + tokens <= accounts.c.forwarded * float(share)
    return bool(database.attempt(lambda connection: _charge(connection, scope, tokens, within)))


def settle(database: Database, scope: Scope, difference: int) -> None:
    database.attempt(lambda connection: _charge(connection, scope, difference))


def _charge(connection: Connection, scope: Scope, tokens: int, *conditions: Any) -> bool:
    statement = update(accounts).filter_by(**scope._asdict()).where(*conditions)
    return bool(connection.execute(statement.values(spent=accounts.c.spent + tokens)).rowcount)


def _rows(connection: Connection, owner: str, keys: Sequence[bytes]) -> list[Row[Any]]:
    return [row for batch in batches(keys) for row in connection.execute(_LOOKUP, {"owner": owner, "keys": batch})]


def _content(items: Sequence[Item]) -> bytes:
    return hashlib.sha256(b"".join(item.fingerprint for item in items)).digest()
