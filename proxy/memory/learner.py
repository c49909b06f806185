"""Sees to it that each turn is read once, and one user's turns in order."""

import asyncio
import time
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from proxy.access.identity import Caller
from proxy.conversation.history import Conversation
from proxy.memory.lesson import Lesson
from proxy.memory.library import Library
from proxy.memory.turns import Turn, recent_turns
from proxy.models.calls import Helper
from proxy.store import memory_turns


class Learner:
    """Lives on the event loop."""

    def __init__(self, library: Library, claim_seconds: float) -> None:
        self._library, self._claim_seconds = library, claim_seconds
        self._queues = WeakValueDictionary[str, asyncio.Lock]()
        self._under_way: set[tuple[str, bytes]] = set()

    async def read(self, caller: Caller, chat: str, conversation: Conversation, helper: Helper | None) -> None:
        """With no helper, it still forgets what is plainly asked."""
        said = time.time()
        lessons = await asyncio.to_thread(self._claim, caller, chat, conversation, said, helper is not None)
        if not lessons:
            return
        keys = {(caller.owner, lesson.turn.key) for lesson in lessons}
        self._under_way |= keys
        try:
            async with self._queues.setdefault(caller.owner, asyncio.Lock()):
                while lessons:
                    await lessons[0].learn(helper)
                    await asyncio.to_thread(self._release, [lessons.pop(0)], is_read=True)
        finally:
            self._under_way -= keys
            if lessons:
                await asyncio.to_thread(self._release, lessons, is_read=False)

    def _claim(self, caller: Caller, chat: str, conversation: Conversation, now: float, learns: bool) -> list[Lesson]:
        library, lessons = self._library, []
        for turn, is_newest in recent_turns(conversation, chat, library.settings):
            if (learns or turn.speech.wishes) and (said := self._take(caller.owner, turn, now if is_newest else None)):
                known = library.shelves.current(caller.owner).newest() if said == now else None
                lessons.append(lesson := Lesson(library, caller, chat, turn, said, known))
                lesson.forget_plainly()
            elif is_newest:
                # The same wish in a new chat looks like a retry, and the user is told that it was granted.
                Lesson(library, caller, chat, turn, now, None).forget_plainly()
        return lessons

    def _take(self, owner: str, turn: Turn, now: float | None) -> float | None:
        """When the turn was said, if it is ours to read. An earlier turn is only if its reader was lost."""

        def claim(connection: Connection) -> float | None:
            if now and memory_turns.claim_new(connection, owner, turn.key, now, self._claim_seconds):
                return now
            return memory_turns.claim_lost(connection, owner, turn.key, self._claim_seconds)

        return None if (owner, turn.key) in self._under_way else self._library.database.run(claim)

    def _release(self, lessons: list[Lesson], *, is_read: bool) -> None:
        def write(connection: Connection) -> None:
            for lesson in lessons:
                memory_turns.release(connection, lesson.caller.owner, lesson.turn.key, is_read=is_read)

        self._library.database.run(write)
