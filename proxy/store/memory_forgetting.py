"""Takes what one conversation taught out of the memories."""

import sys
import time

from sqlalchemy import Connection, Executable, delete, select

from proxy.store.memories import Entry, Origin, Wording, entries, version, wordings
from proxy.store.memory_changes import Changes, new_id, restates
from proxy.store.tables.memories import memories, memory_wordings
from proxy.store.tables.vectors import vectors
from proxy.store.vectors import digest


def owner_queries(chat: str) -> list[Executable]:
    return [select(table.c.owner).filter_by(chat=chat).limit(1) for table in (memories, memory_wordings)]


def forget_chat(connection: Connection, owner: str, chat: str) -> dict[str, int]:
    """Returns how many memories went, and how many earlier wordings of those that stay."""
    if not version(connection, owner).epoch:
        return {}
    changes, histories = Changes(connection, owner, "", "", sys.maxsize), wordings(connection, owner)
    counts = {memories.name: 0, memory_wordings.name: 0}
    for entry in entries(connection, owner):
        history = histories.get(entry.id, [])
        taught = _taught(history, chat)
        others = [old for old in history if old not in taught]
        if entry.chat == chat or any(_was_joined_from(entry, old) for old in taught):
            changes.delete(entry)
            _bring_back(changes, entry, others)
            counts[memories.name] += 1
        elif taught:
            these = delete(memory_wordings).filter_by(owner=owner, memory_id=entry.id)
            these = these.where(memory_wordings.c.content.in_([old.content for old in taught]))
            counts[memory_wordings.name] += connection.execute(these).rowcount
    changes.retract(time.time())
    for content in changes.gone:
        connection.execute(delete(vectors).filter_by(owner=owner, digest=digest(content)))
    return counts


def _taught(history: list[Wording], chat: str) -> list[Wording]:
    """The chat's own wordings, and those that later chats built on them."""
    taught: list[Wording] = []
    for old in history:
        if old.chat == chat or (old.source == Origin.CHAT and any(restates(old.content, t.content) for t in taught)):
            taught.append(old)
    return taught


def _was_joined_from(entry: Entry, old: Wording) -> bool:
    return entry.source == Origin.CHAT and entry.message is None and restates(entry.content, old.content)


def _bring_back(changes: Changes, entry: Entry, others: list[Wording]) -> None:
    """What a deleted memory had taken in from elsewhere. What it had corrected is not true any more."""
    back: list[str] = []
    for old in reversed(others):
        is_back = changes.twin(old.content) or any(restates(later, old.content) for later in back)
        if _was_joined_from(entry, old) and not is_back:
            changes.add([entry._replace(id=new_id(), merged_into=None, **old._asdict())])
            back.append(old.content)
