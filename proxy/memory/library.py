"""What users do with their memories, through the API or the commands."""

import time
from collections.abc import Callable

from sqlalchemy import Connection

from proxy.access.identity import Caller
from proxy.errors import ProxyError, bad_request
from proxy.exchange.activity import Activity, Note
from proxy.memory.clock import Clock
from proxy.memory.content import checked, is_standing, new_entry
from proxy.memory.shelves import Shelves
from proxy.memory.views import Views
from proxy.settings.schema import Settings
from proxy.store import memories, memory_turns
from proxy.store.database import Database
from proxy.store.memories import Entry, Holder, Origin, Wording
from proxy.store.memory_changes import Changes
from proxy.text.wording import terms
from proxy.vectors.service import Vectors

MAX_FOUND = 1000


class Library:
    """Every method blocks. A change is on disk, and out of every cache, when it returns."""

    def __init__(self, settings: Settings, database: Database, vectors: Vectors, note: Note) -> None:
        self.settings, self.database, self.vectors, self._note = settings.memory, database, vectors, note
        self.clock = Clock(self.settings.time_zone)
        self.views = Views(self.clock)
        self.shelves = Shelves(database, vectors, self.settings.preloaded_vectors, settings.limits.cache_mb << 17)

    def change[Result](self, caller: Caller, work: Callable[[Changes], Result]) -> Result:
        def transact(connection: Connection) -> tuple[Result, list[str]]:
            changes = self.lock(connection, caller)
            return work(changes), changes.gone

        result, gone = self.database.run(transact)
        self.shelves.changed(caller.owner, gone)
        return result

    def lock(self, connection: Connection, caller: Caller) -> Changes:
        return Changes(connection, caller.owner, caller.tenant, caller.user or "", self.settings.max_per_user)

    def count(self, caller: Caller, what: str, count: int = 1, conversation: str = "") -> None:
        if count:
            self._note(Activity(caller, conversation, "memory", what, count=count))

    def page(self, caller: Caller, limit: int | None, after: str | None = None) -> list[Entry]:
        return self.database.run(lambda connection: memories.page(connection, caller.owner, limit, after))

    def search(self, caller: Caller, query: str) -> list[Entry]:
        """Best first: by words and meaning, then whatever else holds the query's letters."""
        self.page(caller, 0)  # an error, not an old answer, if the database is down
        shelf, letters = self.shelves.current(caller.owner), query.casefold()
        vector = self.vectors.query(query) if len(shelf) and self.vectors.knows(query) else None
        weights = dict.fromkeys(terms(query), 1.0)
        ranked = [m.entry for m in shelf.search(weights, vector, 0.01, self.settings.recall_similarity, MAX_FOUND)]
        spelled = [entry for entry in shelf.newest() if letters in entry.content.casefold()]
        return list(dict.fromkeys((*ranked, *spelled)))[:MAX_FOUND]

    def get(self, caller: Caller, memory_id: str) -> Entry:
        return _found(self.database.run(lambda connection: memories.find(connection, caller.owner, memory_id)))

    def history(self, caller: Caller, memory_id: str) -> tuple[list[Wording], list[Entry]]:
        """A memory's wordings, the current one first, and the originals that it summarises."""

        def read(connection: Connection) -> tuple[list[Wording], list[Entry]]:
            entry = _found(memories.find(connection, caller.owner, memory_id))
            earlier = memories.wordings(connection, caller.owner, memory_id)[memory_id]
            return [entry.wording, *reversed(earlier)], memories.originals(connection, caller.owner, memory_id)

        return self.database.run(read)

    def holders(self, owner: str | None = None) -> list[Holder]:
        return self.database.run(lambda connection: memories.holders(connection, owner))

    def add(self, caller: Caller, text: str, source: Origin, standing: bool | None = None) -> Entry:
        """Returns the memory that has these words already, if there is one, with `standing` as given."""
        new = new_entry(checked(text, self.settings.max_characters), source, time.time(), standing)

        def write(changes: Changes) -> Entry:
            if twin := changes.twin(new.content):
                return twin if standing is None else changes.reword(twin, twin._replace(standing=standing))
            changes.add([new])
            return new

        stored = self.change(caller, write)
        self.count(caller, "added", int(stored is new))
        return stored

    def edit(self, caller: Caller, memory_id: str, text: str | None, source: Origin, standing: bool | None) -> Entry:
        if text is None and standing is None:
            raise bad_request("Give content, standing or both.", "content")
        given = None if text is None else checked(text, self.settings.max_characters)

        def write(changes: Changes) -> Entry:
            old, now = _found(changes.find(memory_id)), time.time()
            content = given or old.content
            # A flag that the wording does not explain was somebody's choice, and stays.
            chosen = old.standing if old.standing != is_standing(old.content) else None
            if content != old.content:
                changes.retract(now)
            return changes.reword(old, new_entry(content, source, now, chosen if standing is None else standing))

        edited = self.change(caller, write)
        self.count(caller, "updated")
        return edited

    def delete(self, caller: Caller, memory_id: str) -> None:
        def write(changes: Changes) -> None:
            changes.delete(_found(changes.find(memory_id)))
            changes.retract(time.time())

        self.change(caller, write)
        self.count(caller, "deleted")

    def clear(self, caller: Caller) -> int:
        def write(changes: Changes) -> int:
            changes.retract(time.time())
            return changes.clear()

        def is_known(connection: Connection) -> bool:
            has_turns = memory_turns.has_any(connection, caller.owner)
            return has_turns or bool(memories.version(connection, caller.owner).epoch)

        # A change makes its owner a row, which a stranger must not get by asking.
        deleted = self.change(caller, write) if self.database.run(is_known) else 0
        self.count(caller, "deleted", deleted)
        return deleted

    def restore(self, caller: Caller, memory_id: str) -> list[Entry]:
        """Puts a summary's originals back in its place, for good."""

        def write(changes: Changes) -> list[Entry]:
            summary = _found(changes.find(memory_id))
            if not memories.originals(changes.connection, caller.owner, memory_id):
                raise bad_request("This memory is not a summary of others, so there is nothing to restore.")
            return changes.unmerge(summary, for_good=True)

        return self.change(caller, write)


def _found(entry: Entry | None) -> Entry:
    if not entry:
        raise ProxyError(404, "memory_not_found", "This user has no memory with this id.")
    return entry
