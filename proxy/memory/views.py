"""Memories as JSON, for the API, the commands and exports."""

from proxy.memory.clock import Clock
from proxy.store.memories import Entry, Holder, Wording
from proxy.wire.body import Json


class Views:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def memory(self, entry: Entry) -> Json:
        return {
            "id": entry.id,
            "object": "memory",
            "content": entry.content,
            "standing": entry.standing,
            "source": entry.source,
            "conversation": entry.chat,
            "merged_into": entry.merged_into,
            "created_at": entry.created,
            "updated_at": entry.updated,
            "time": self._clock.minute(entry.updated),
        }

    def wording(self, wording: Wording) -> Json:
        when = {"updated_at": wording.updated, "time": self._clock.minute(wording.updated)}
        return {"object": "memory.wording", "content": wording.content, "source": wording.source, **when}

    def history(self, wordings: list[Wording], originals: list[Entry]) -> Json:
        data = list(map(self.wording, wordings))
        return {"object": "list", "data": data, "has_more": False, "originals": list(map(self.memory, originals))}

    def listing(self, entries: list[Entry], *, has_more: bool = False) -> Json:
        ends = {"first_id": entries[0].id if entries else None, "last_id": entries[-1].id if entries else None}
        return {"object": "list", "data": list(map(self.memory, entries)), **ends, "has_more": has_more}


def holders_view(holders: list[Holder]) -> Json:
    data = [
        {"id": owner, "object": "memory.owner", "owner": owner, "tenant": tenant, "user": name, "memories": count}
        for owner, tenant, name, count in holders
    ]
    return {"object": "list", "data": data, "has_more": False}
