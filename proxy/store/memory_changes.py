"""Changes one owner's memories within one transaction."""

import hashlib
import itertools
import secrets
import time
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, delete, select, update

from proxy.errors import ProxyError
from proxy.store.memories import Entry, Wording, changed_since, entries, find, originals
from proxy.store.tables.memories import memories, memory_inserts, memory_owners, memory_turns, memory_wordings
from proxy.store.upserts import insert
from proxy.text.wording import adds_values, normalised, terms

_RESTATED_TERMS = 0.75
_serial = itertools.count()


def new_id() -> str:
    return f"mem_{time.time_ns() // 1000:014x}{next(_serial) & 0xFFFF:04x}{secrets.token_hex(3)}"


def fingerprint(content: str) -> bytes:
    return hashlib.blake2b(normalised(content).encode(), digest_size=16).digest()


def restates(text: str, part: str) -> bool:
    """Whether a text has every value of another, and nearly all its words."""
    return not adds_values(part, text) and len(terms(part) & terms(text)) >= _RESTATED_TERMS * len(terms(part))


class Changes:
    """Making one locks the owner's row, so the changes of one owner happen one after another on every replica."""

    def __init__(self, connection: Connection, owner: str, tenant: str, name: str, limit: int) -> None:
        self.connection, self.owner, self._limit = connection, owner, limit
        self.gone: list[str] = []  # wordings that are no longer current, and whose vectors must go
        counters = {"revision": 1, "removal": 0, "retracted": 0, "total": 0, "unmerged": 0}
        first = insert(connection, memory_owners).values(
            owner=owner, tenant=tenant, name=name, epoch=secrets.token_hex(8), **counters
        )
        locking = first.on_conflict_do_update(index_elements=["owner"], set_={"revision": memory_owners.c.revision + 1})
        row = connection.execute(locking.returning(memory_owners)).one()
        self._revision, self._total, self._unmerged = int(row.revision), int(row.total), int(row.unmerged)
        self.retracted = float(row.retracted)

    def find(self, memory_id: str) -> Entry | None:
        return find(self.connection, self.owner, memory_id)

    @property
    def is_full(self) -> bool:
        return self._total >= self._limit

    def since(self, revision: int) -> list[Entry]:
        return changed_since(self.connection, self.owner, revision)

    def twin(self, content: str) -> Entry | None:
        """The memory that has these words already."""
        return next(iter(entries(self.connection, self.owner, memories.c.fingerprint == fingerprint(content))), None)

    def add(self, new: Sequence[Entry], earlier: Mapping[str, Sequence[Wording]] | None = None) -> None:
        if self._total + len(new) > self._limit:
            message = f"A user can have {self._limit:,} memories. Delete some, or raise memory.max_per_user."
            raise ProxyError(400, "too_many_memories", message)
        self._insert(new)
        self._keep_wordings([(entry.id, old) for entry in new for old in (earlier or {}).get(entry.id, ())])
        self._count(unmerged=self._unmerged + len(new))

    def reword(self, old: Entry, new: Entry) -> Entry:
        """The old wording becomes history. If another memory has the new words, the two become one."""
        if new.content == old.content:
            self._set([old], standing=new.standing)
            return old._replace(standing=new.standing)
        # First, or the twin could be its own summary or original, whose deletion would take it along.
        self._release(old)
        self.absorb(old, originals(self.connection, self.owner, old.id))
        if (twin := self.twin(new.content)) and twin.id != old.id:
            self.absorb(old, [twin])
        self._keep_wordings([(old.id, old.wording)])
        new = new._replace(id=old.id, created=old.created, merged_into=None)
        self._set([old], **new._asdict(), fingerprint=fingerprint(new.content))
        self.gone.append(old.content)
        return new

    def absorb(self, heir: Entry, others: Sequence[Entry]) -> None:
        """Turns other memories into history of this one."""
        if others:
            theirs = memory_wordings.c.memory_id.in_([other.id for other in others])
            moving = update(memory_wordings).filter_by(owner=self.owner).where(theirs)
            self.connection.execute(moving.values(memory_id=heir.id))
            self._keep_wordings([(heir.id, other.wording) for other in others])
            for other in others:
                if other.merged_into == heir.id:
                    self._remove([other])
                else:
                    self.delete(other)

    def delete(self, entry: Entry) -> None:
        """A summary takes its originals with it. An original takes its summary, and the others come back."""
        self._release(entry)
        self._remove([entry, *originals(self.connection, self.owner, entry.id)])

    def clear(self) -> int:
        """Returns how many memories were listed."""
        stored = entries(self.connection, self.owner)
        self.gone += [entry.content for entry in stored]
        for table in (memories, memory_wordings, memory_inserts):
            self.connection.execute(delete(table).filter_by(owner=self.owner))
        self._total = 0
        self._count(removal=self._revision, unmerged=0)
        return sum(not entry.merged_into for entry in stored)

    def merge(self, parts: Sequence[Entry], summary: Entry) -> None:
        self._insert([summary])
        self._set(parts, merged_into=summary.id)
        self._count()

    def merged_all(self) -> None:
        self._count(unmerged=0)

    def unmerge(self, summary: Entry, *, for_good: bool = False) -> list[Entry]:
        parts = originals(self.connection, self.owner, summary.id)
        self._set(parts, merged_into=None, kept_apart=for_good)
        self._remove([summary])
        return [part._replace(merged_into=None) for part in parts]

    def retract(self, when: float) -> None:
        """Turns said before this time, and not yet read, will teach nothing."""
        self.retracted = max(self.retracted, when)
        self._count(retracted=self.retracted)

    def inherit_turns(self, other: str) -> None:
        read = self.connection.execute(select(memory_turns).filter_by(owner=other)).mappings()
        if rows := [{**row, "owner": self.owner} for row in read]:
            self.connection.execute(insert(self.connection, memory_turns).on_conflict_do_nothing(), rows)

    def _release(self, entry: Entry) -> None:
        if entry.merged_into and (summary := self.find(entry.merged_into)):
            self.unmerge(summary)

    def _insert(self, new: Sequence[Entry]) -> None:
        shared = {"owner": self.owner, "revision": self._revision}
        if rows := [entry._asdict() | shared | {"fingerprint": fingerprint(entry.content)} for entry in new]:
            self.connection.execute(memories.insert(), rows)
        self._total += len(new)

    def _set(self, changed: Sequence[Entry], **values: object) -> None:
        these = update(memories).filter_by(owner=self.owner).where(memories.c.id.in_([e.id for e in changed]))
        self.connection.execute(these.values(**values, revision=self._revision))

    def _remove(self, removed: Sequence[Entry]) -> None:
        ids, execute = [entry.id for entry in removed], self.connection.execute
        self._total -= execute(delete(memories).filter_by(owner=self.owner).where(memories.c.id.in_(ids))).rowcount
        execute(delete(memory_wordings).filter_by(owner=self.owner).where(memory_wordings.c.memory_id.in_(ids)))
        self.gone += [entry.content for entry in removed]
        self._count(removal=self._revision)

    def _keep_wordings(self, kept: Sequence[tuple[str, Wording]]) -> None:
        if rows := [{"owner": self.owner, "memory_id": of, "id": new_id(), **old._asdict()} for of, old in kept]:
            self.connection.execute(memory_wordings.insert(), rows)

    def _count(self, **values: float) -> None:
        self._unmerged = int(values.get("unmerged", self._unmerged))
        self.connection.execute(update(memory_owners).filter_by(owner=self.owner).values(total=self._total, **values))
