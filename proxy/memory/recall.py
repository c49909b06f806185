"""Attaches a user's memories to a request."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

from proxy.conversation.items import Kind
from proxy.conversation.layout import JOINT_TOKENS, Addition, Layout
from proxy.exchange.exchange import Exchange
from proxy.memory.library import Library
from proxy.memory.relevance import Prompt, relevant
from proxy.memory.shelf import Shelf
from proxy.planner.quoting import defuse, wrap
from proxy.store import memory_inserts
from proxy.store.memories import Entry
from proxy.store.memory_inserts import RENEW_AFTER, Record
from proxy.wire.request import Request

TAG = "recalled_memories"
_NOTE = "What the user said in earlier chats, with dates. Use it only where it helps. Newer words win."
_SMALLEST_RESERVE = 100

Groups = dict[int, list[Entry]]  # by position


class Recall:
    """A `Source`. What earlier turns were given stays in place, so that the prompt only grows at its end."""

    def __init__(self, library: Library, exchange: Exchange) -> None:
        self._library, self._exchange = library, exchange
        self._unsaved: Record | None = None
        self._newly_attached = 0
        self._count: Callable[[str], int] = cache(exchange.request.meter.tokenizer.count)
        self._day = cache(library.clock.day)

    @cached_property
    def reserve(self) -> int:
        if not len(self._shelf):
            return 0
        settings, capacity = self._library.settings, self._exchange.capacity
        share = int(capacity.window * settings.recall_share) if capacity else settings.recall_tokens
        return min(settings.recall_tokens, max(share, _SMALLEST_RESERVE))

    def additions(self, request: Request, layout: Layout, room: int) -> Sequence[Addition]:
        conversation, self._unsaved = request.conversation, None
        if not len(self._shelf) or not len(conversation):
            return ()
        anchor, cut = (layout.fold.anchor, layout.fold.cut) if layout.fold else (0, 0)
        stored = self._record or Record(0, anchor, {})
        earlier = {at: list(filter(None, map(self._shelf.get, ids))) for at, ids in stored.attached.items()}
        groups = {at: group for at, group in earlier.items() if group and at >= cut and stored.anchor == anchor}
        held = {entry.id for group in groups.values() for entry in group}
        if (place := _place(request, cut)) is not None:
            prompt = Prompt(request, layout)
            wanted = self._wanted(prompt, room)
            if new := [entry for entry in wanted if entry.id not in held]:
                groups[place] = [*groups.get(place, ()), *new]
            if stored.anchor != anchor or self._tokens(groups) > room:
                # The prompt changes here anyway. Recent ones come along, with room left for later turns.
                recent = [entry for at in sorted(earlier, reverse=True) for entry in earlier[at]]
                groups = {place: self._fill(wanted, prompt.lacking(recent), room // 2)}
        made = [self._addition(at, group) for at, group in sorted(groups.items()) if group]
        if sum(addition.tokens + JOINT_TOKENS for addition in made) > room:
            return ()
        attached = {at: [entry.id for entry in group] for at, group in groups.items() if group}
        self._newly_attached = sum(entry.id not in held for group in groups.values() for entry in group)
        if attached != stored.attached or (attached and len(conversation) - stored.length >= RENEW_AFTER):
            self._unsaved = Record(len(conversation), anchor, attached)
            if self._save not in self._exchange.writes:
                self._exchange.writes.append(self._save)
        return made

    @cached_property
    def _shelf(self) -> Shelf:
        return self._library.shelves.current(self._exchange.caller.owner)

    @cached_property
    def _record(self) -> Record | None:
        owner, keys = self._exchange.caller.owner, self._exchange.request.conversation.keys
        return self._library.database.attempt(lambda connection: memory_inserts.latest(connection, owner, keys))

    @cached_property
    def _relevant(self) -> list[Entry]:
        library = self._library
        return relevant(self._shelf, self._exchange.request.conversation, library.vectors, library.settings)

    def _wanted(self, prompt: Prompt, room: int) -> list[Entry]:
        standing = self._shelf.standing()
        standing = standing and self._fill([], prompt.lacking(standing), room // 2)
        return self._fill(standing, prompt.lacking(self._relevant), room)

    def _fill(self, chosen: list[Entry], offered: Iterable[Entry], room: int) -> list[Entry]:
        """Adds those that fit, in order."""
        chosen, misses = list(chosen), 0
        room -= self._addition(0, chosen).tokens + JOINT_TOKENS
        for entry in offered:
            if entry in chosen:
                continue
            if (size := self._count(self._line(entry) + "\n")) <= room:
                chosen.append(entry)
                room -= size
            elif (misses := misses + 1) > self._library.settings.recall_count:
                break
        return chosen

    def _tokens(self, groups: Groups) -> int:
        return sum(self._addition(at, group).tokens + JOINT_TOKENS for at, group in groups.items())

    def _addition(self, position: int, group: list[Entry]) -> Addition:
        text = wrap(TAG, _NOTE, map(self._line, group))
        return Addition(position, text, self._count(text), is_memory=True)

    def _line(self, entry: Entry) -> str:
        return f"- {self._day(entry.updated)}: {defuse(entry.content)}"

    def _save(self) -> None:
        library, scope = self._library, self._exchange.scope
        if record := self._unsaved:
            history = self._exchange.request.conversation.keys[record.length]
            library.database.attempt(lambda connection: memory_inserts.save(connection, scope, history, record))
            library.count(self._exchange.caller, "recalled", self._newly_attached, scope.conversation)


def _place(request: Request, cut: int) -> int | None:
    """The newest message or result that can take text."""
    items = request.conversation.items
    takers = (at for at in range(len(items) - 1, cut - 1, -1) if items[at].kind in (Kind.USER, Kind.RESULT))
    return next((at for at in takers if items[at].editable), None)
