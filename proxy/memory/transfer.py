"""Export, import, and moving a user's memories to another key."""

import time
from typing import NamedTuple

from sqlalchemy import Connection

from proxy.access.identity import Caller
from proxy.errors import ProxyError
from proxy.memory.archive import Record
from proxy.memory.content import checked, new_entry
from proxy.memory.library import Library
from proxy.store import memories
from proxy.store.memories import Entry, Origin, Wording
from proxy.store.memory_changes import Changes, fingerprint, new_id
from proxy.wire.body import Json

Histories = dict[str, list[Wording]]


class Imported(NamedTuple):
    added: int
    known: int
    refused: list[str]  # each with its place in the file and the cause


def exported(library: Library, caller: Caller) -> Json:
    entries, histories = library.database.run(lambda connection: _everything(connection, caller.owner))
    data = [
        library.views.memory(entry) | {"history": list(map(library.views.wording, histories.get(entry.id, ())))}
        for entry in entries
    ]
    return {"object": "list", "user": caller.user, "data": data}


def import_records(library: Library, caller: Caller, records: list[Record]) -> Imported:
    """In one transaction. What is there already, now or as an earlier wording, is left out."""
    entries, histories, refused, now = [], {}, [], time.time()
    limit = library.settings.max_characters
    for number, record in enumerate(records, 1):
        try:
            content = checked(record.content, limit)
            history = [Wording(checked(old.content, limit), old.source, old.minute(now)) for old in record.history]
        except ProxyError as error:
            refused.append(f"memory {number}: {error.message}")
            continue
        entry = new_entry(content, record.source, record.minute(now), record.standing)
        created = int(record.created_at.timestamp()) // 60 * 60 if record.created_at else entry.updated
        entries.append(entry._replace(id=record.id or entry.id, created=created, merged_into=record.merged_into))
        histories[entries[-1].id] = history
    entries.sort(key=lambda entry: entry.created)
    added = library.change(caller, lambda changes: _take(changes, entries, histories))
    return Imported(added, len(entries) - added, refused)


def move(library: Library, old: Caller, new: Caller) -> int:
    """In one transaction. Returns how many memories `old` had."""

    def write(connection: Connection) -> tuple[int, list[str]]:
        # In one order, or two opposite moves would wait for each other.
        locked = {each.owner: library.lock(connection, each) for each in sorted((old, new), key=lambda c: c.owner)}
        _take(locked[new.owner], *_everything(connection, old.owner))
        locked[new.owner].inherit_turns(old.owner)
        return locked[old.owner].clear(), locked[old.owner].gone

    moved, gone = library.database.run(write)
    library.shelves.changed(old.owner, gone)
    library.shelves.changed(new.owner, [])
    return moved


def _everything(connection: Connection, owner: str) -> tuple[list[Entry], Histories]:
    return memories.entries(connection, owner), memories.wordings(connection, owner)


def _take(changes: Changes, offered: list[Entry], histories: Histories) -> int:
    stored, earlier = _everything(changes.connection, changes.owner)
    known = {fingerprint(entry.content) for entry in stored}
    known |= {fingerprint(old.content) for history in earlier.values() for old in history}
    # A summary of something that is here already would state it twice, so its other originals come alone.
    partial = {entry.merged_into for entry in offered if entry.merged_into and fingerprint(entry.content) in known}
    taken: list[tuple[Entry, str]] = []
    for entry in offered:
        if (mark := fingerprint(entry.content)) not in known and entry.id not in partial:
            known.add(mark)
            taken.append((entry, new_id()))
    summaries = {entry.id: new for entry, new in taken if entry.source == Origin.MERGE and not entry.merged_into}
    renamed = [entry._replace(id=new, merged_into=summaries.get(entry.merged_into or "")) for entry, new in taken]
    changes.add(renamed, {new: histories.get(entry.id, []) for entry, new in taken})
    return len(taken)
