"""Reads stored memories. `memory_changes` writes them."""

import enum
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from proxy.store.tables.memories import memories, memory_owners, memory_wordings


class Origin(enum.StrEnum):
    CHAT = "chat"
    API = "api"
    COMMAND = "command"
    IMPORT = "import"
    MERGE = "merge"


class Wording(NamedTuple):
    content: str
    source: str
    updated: int
    chat: str | None = None


class Entry(NamedTuple):
    """One memory."""

    id: str  # later ones sort after earlier ones
    content: str
    standing: bool  # goes into every chat, whatever it is about
    source: str
    created: int
    updated: int
    chat: str | None = None
    message: bytes | None = None  # the fingerprint of the message that said it, unless others had a part in it
    merged_into: str | None = None  # the summary that stands for it
    kept_apart: bool = False  # the user undid its merge

    @property
    def wording(self) -> Wording:
        return Wording(self.content, self.source, self.updated, self.chat)


class Version(NamedTuple):
    epoch: str = ""
    revision: int = 0
    removal: int = 0
    unmerged: int = 0


class Holder(NamedTuple):
    owner: str
    tenant: str
    name: str
    memories: int


_VERSION = select(*memory_owners.c[Version._fields]).where(memory_owners.c.owner == bindparam("owner"))
_ENTRIES = select(*memories.c[Entry._fields]).where(memories.c.owner == bindparam("owner"))
_CURRENT = memories.c.merged_into.is_(None)


def version(connection: Connection, owner: str) -> Version:
    return Version(*connection.execute(_VERSION, {"owner": owner}).first() or ())


def entries(connection: Connection, owner: str, *conditions: ColumnElement[bool]) -> list[Entry]:
    """Oldest first, with the originals of summaries."""
    return sorted(map(Entry._make, connection.execute(_ENTRIES.where(*conditions), {"owner": owner}).all()))


def find(connection: Connection, owner: str, memory_id: str) -> Entry | None:
    # An id comes from a URL, and PostgreSQL refuses some characters.
    found = entries(connection, owner, memories.c.id == memory_id) if memory_id.isprintable() else []
    return found[0] if found else None


def originals(connection: Connection, owner: str, summary_id: str) -> list[Entry]:
    return entries(connection, owner, memories.c.merged_into == summary_id)


def changed_since(connection: Connection, owner: str, revision: int) -> list[Entry]:
    return entries(connection, owner, memories.c.revision > revision)


def stored_ids(connection: Connection, owner: str) -> set[str]:
    return set(connection.scalars(select(memories.c.id).filter_by(owner=owner)).all())


def page(connection: Connection, owner: str, limit: int | None, after: str | None) -> list[Entry]:
    """Newest first. `after` need not exist any more."""
    query = _ENTRIES.where(_CURRENT, *([memories.c.id < after] if after else ()))
    query = query.order_by(memories.c.id.desc()).limit(limit)
    return list(map(Entry._make, connection.execute(query, {"owner": owner})))


def wordings(connection: Connection, owner: str, memory_id: str | None = None) -> dict[str, list[Wording]]:
    """The earlier wordings of one memory or of all, oldest first."""
    table, found = memory_wordings, defaultdict(list)
    query = select(table.c.memory_id, *table.c[Wording._fields]).filter_by(owner=owner).order_by(table.c.id)
    for of, *wording in connection.execute(query.filter_by(memory_id=memory_id) if memory_id else query):
        found[of].append(Wording(*wording))
    return found


def holders(connection: Connection, owner: str | None = None) -> list[Holder]:
    """Everyone who has or had memories, or one of them."""
    table = memory_owners
    count = select(func.count()).where(memories.c.owner == table.c.owner, _CURRENT).scalar_subquery()
    query = select(table.c.owner, table.c.tenant, table.c.name, count).order_by(table.c.name, table.c.tenant)
    return list(map(Holder._make, connection.execute(query.where(table.c.owner == owner) if owner else query)))
