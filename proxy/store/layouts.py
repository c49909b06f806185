"""Stores folds and inserts under the running hash of the history, and finds the layout of a branch."""

import hashlib
import json
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection, Row, bindparam, select

from proxy.caches import drop
from proxy.conversation.history import Conversation
from proxy.conversation.layout import Block, Excerpt, Fold, Layout, Span
from proxy.planner.budget import Budget
from proxy.store.batches import batches
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.tables.folding import layout_records as records

_LOOKUP = select(records).where(
    records.c.owner == bindparam("owner"), records.c.history.in_(bindparam("keys", expanding=True))
)


@dataclass(frozen=True)
class Stored:
    layout: Layout = Layout()  # noqa: RUF009 (it is frozen)
    fold_id: str = ""
    spare: Fold | None = None
    holder: str | None = None  # the conversation under which the database has all of it


@dataclass(frozen=True)
class Branch:
    """A history, and the terms on which a layout may be replayed for it."""

    scope: Scope
    conversation: Conversation
    budget: Budget
    window: int
    vocabulary: str

    def key(self, length: int) -> bytes:
        return self.vocabulary.encode() + self.conversation.keys[length]


class Layouts:
    """Each turn's layout stays in memory, so the next asks the database only about its own new messages."""

    def __init__(self, database: Database, cache_bytes: int) -> None:
        self._database = database
        self._recent = LRUCache[tuple[str, int, bytes], Stored](cache_bytes, _weight)
        self._lock = threading.Lock()

    def find(self, branch: Branch) -> Stored:
        conversation, length = branch.conversation, len(branch.conversation)
        # A fold made any earlier could not fit with all that has come since.
        oldest = bisect_left(range(length), True, key=lambda at: conversation.tokens(at) <= branch.budget.limit)
        oldest = min(oldest, conversation.unit_at(length - 1).start) if length else 0
        known_at, stored = self._in_memory(branch, oldest)
        lengths = {branch.key(at): at for at in range(max(known_at, oldest), length + 1)}
        rows = self._database.attempt(lambda connection: _rows(connection, branch.scope.owner, list(lengths))) or []
        # Of several conversations' copies of a row, our own counts.
        ours_last = sorted(rows, key=lambda row: row.conversation == branch.scope.conversation)
        distinct = {(row.history, row.id): row for row in ours_last}.values()
        for row in sorted(distinct, key=lambda row: (lengths[row.history], row.kind != "fold", row.created)):
            if row.kind == "spare" or lengths[row.history] > known_at:
                stored = _applied(stored, row, branch.budget)
        return stored

    def save(self, branch: Branch, before: Stored, layout: Layout) -> Callable[[], object] | None:
        """Keeps the layout in memory. Returns the database write, if the conversation has not stored it all."""
        conversation, fold, fold_id, rows = branch.conversation, layout.fold, before.fold_id, []
        now = time.time()

        def add(kind: str, length: int, row_id: str, payload: bytes) -> None:
            keys = {"history": branch.key(length), "id": row_id, "kind": kind, "fold_id": fold_id}
            rows.append({**branch.scope._asdict(), **keys, "payload": payload, "created": now, "used": now})

        is_new = fold is not None and fold is not before.layout.fold
        writes_all = is_new or before.holder != branch.scope.conversation
        if fold and writes_all:
            payload = _encode(fold)
            fold_id = hashlib.sha256(payload).hexdigest()[:32]
            add("fold", fold.anchor, fold_id, payload)
            # Some clients change a turn once it is answered, and its fold would be lost with it.
            if is_new and fold.searched <= (turn := conversation.unit_at(conversation.newest).start):
                add("spare", turn, f"spare {branch.window}", payload)
        for insert in layout.inserts:
            if writes_all or insert not in before.layout.inserts:
                add("insert", insert.position + 1, f"insert {fold_id}", _encode(insert))
        key = branch.scope.owner, branch.window, branch.key(len(conversation))
        stored = Stored(layout, fold_id, holder=None if rows else before.holder)
        if _weight(stored) <= self._recent.maxsize:
            with self._lock:
                self._recent[key] = stored
        return partial(self._write, key, stored, rows) if rows else None

    def forget(self, owner: str) -> None:
        with self._lock:
            drop(self._recent, lambda key: key[0] == owner)

    def _write(self, key: tuple[str, int, bytes], stored: Stored, rows: Sequence[dict[str, Any]]) -> None:
        """If this fails, or never runs because the provider refused, the next turn writes it all."""
        if self._database.store(records, rows):
            with self._lock:
                if self._recent.get(key) is stored:
                    self._recent[key] = replace(stored, holder=rows[0]["conversation"])

    def _in_memory(self, branch: Branch, oldest: int) -> tuple[int, Stored]:
        with self._lock:
            for length in range(len(branch.conversation), oldest - 1, -1):
                stored = self._recent.get((branch.scope.owner, branch.window, branch.key(length)))
                if stored and (not (fold := stored.layout.fold) or branch.budget.is_like(fold.budget)):
                    return length, stored
        return -1, Stored()


def _rows(connection: Connection, owner: str, keys: Sequence[bytes]) -> list[Row[Any]]:
    return [row for batch in batches(keys) for row in connection.execute(_LOOKUP, {"owner": owner, "keys": batch})]


def _applied(stored: Stored, row: Row[Any], budget: Budget) -> Stored:
    if row.kind == "insert":
        if row.fold_id != stored.fold_id:
            return stored
        inserts = (*stored.layout.inserts, _excerpt(json.loads(row.payload)))
        holder = stored.holder if stored.holder == row.conversation else None
        return replace(stored, layout=replace(stored.layout, inserts=inserts), holder=holder)
    fold = _fold(json.loads(row.payload))
    if not budget.is_like(fold.budget):
        return stored
    if row.kind == "spare":
        return replace(stored, spare=fold)
    return Stored(Layout(fold), row.fold_id, holder=row.conversation)


def _weight(stored: Stored) -> int:
    return 500 + sum(len(excerpt.text) + 100 * len(excerpt.quoted) for excerpt in stored.layout.excerpts())


def _encode(value: Fold | Excerpt) -> bytes:
    return json.dumps(value, default=vars, separators=(",", ":"), ensure_ascii=False).encode("utf-8", "surrogatepass")


def _excerpt(fields: dict[str, Any]) -> Excerpt:
    fields["quoted"] = tuple(Span(*span) for span in fields["quoted"])
    return Excerpt(**fields)


def _fold(fields: dict[str, Any]) -> Fold:
    fields |= {
        "digest": _excerpt(fields["digest"]),
        "blocks": tuple(Block(**block) for block in fields["blocks"]),
        "carried": tuple(fields["carried"]),
        "clips": tuple(map(_excerpt, fields["clips"])),
    }
    return Fold(**fields)
