"""All that follows from one turn: forgetting, learning and merging, in at most two calls to a model."""

import asyncio
import contextlib
from collections import Counter
from dataclasses import dataclass, field

from proxy.access.identity import Caller
from proxy.memory import extraction, forgetting, merging, reconciling
from proxy.memory.content import new_entry
from proxy.memory.extraction import Fact
from proxy.memory.library import Library
from proxy.memory.neighbours import near
from proxy.memory.reconciling import Candidate
from proxy.memory.speech import Wish
from proxy.memory.turns import Turn
from proxy.models.calls import CallFailed, Helper
from proxy.store import memory_turns
from proxy.store.memories import Entry, Origin
from proxy.store.memory_changes import Changes
from proxy.store.scope import Scope
from proxy.store.tombstones import was_forgotten
from proxy.text.wording import differ, terms

_CALLS = 2


@dataclass(eq=False)
class Lesson:
    library: Library
    caller: Caller
    chat: str
    turn: Turn
    said: float
    known: list[Entry] | None  # the user's memories when the turn was said. None for a turn that is taken over
    _calls_left: int = _CALLS
    _revision: int = 0  # at which the neighbours were looked for
    _granted: set[Wish] = field(default_factory=set)
    _compared: list[str] = field(default_factory=list)

    def forget_plainly(self) -> None:
        """Needs no model, so it need not wait for one."""
        for wish in set(self.turn.speech.wishes) - self._granted:
            found = forgetting.plainly_meant(self.library, self.caller, wish)
            # When a turn is sent again, what it taught is stored already.
            if meant := [entry for entry in found if entry.message != self.turn.message]:
                self._delete(meant)
                self._granted.add(wish)

    async def learn(self, helper: Helper | None) -> None:
        """One user's lessons must come one after another."""
        try:
            await asyncio.to_thread(self.forget_plainly)
            if not helper:
                return
            with contextlib.suppress(CallFailed):
                await self._forget_by_model(helper)
            if self.turn.speech.statements:
                await self._learn_facts(helper)
            await self._merge(helper)
        except CallFailed as failure:
            self._count("discarded", int(failure.code == "malformed"))
        finally:
            await asyncio.to_thread(self.library.shelves.discard_unless_stored, self.caller.owner, self._compared)

    async def _forget_by_model(self, helper: Helper) -> None:
        wishes = [wish for wish in self.turn.speech.wishes if wish not in self._granted or wish.is_sweeping]
        self._compared += (wish.subject for wish in wishes)
        candidates: list[Entry] = []
        for wish in wishes[: self.library.settings.facts_per_turn]:
            candidates += await asyncio.to_thread(forgetting.possibly_meant, self.library, self.caller, wish)
        if candidates and self._take_call():
            meant = await forgetting.chosen(helper, wishes, list(dict.fromkeys(candidates)))
            await asyncio.to_thread(self._delete, meant)

    async def _learn_facts(self, helper: Helper) -> None:
        most = self.library.settings.facts_per_turn
        self._take_call()
        proposals = await extraction.propose(helper, self.turn, most)
        facts = await asyncio.to_thread(extraction.borne_out, proposals[: 2 * most], self.turn)
        self._count("discarded", len(proposals) - len(facts))
        if not facts:
            return
        candidates = await asyncio.to_thread(self._candidates, facts[:most])
        if any(candidate.neighbours for candidate in candidates) and self._take_call():
            candidates = await reconciling.decide(helper, candidates)
        if candidates:
            for what, count in (await asyncio.to_thread(self._save, candidates)).items():
                self._count(what, count)

    def _candidates(self, facts: list[Fact]) -> list[Candidate]:
        library, candidates = self.library, []
        library.shelves.embed_all(self.caller)
        self._revision = library.shelves.current(self.caller.owner).version.revision
        for fact in facts:
            content = library.clock.dated(fact.content, self.said)
            self._compared.append(content)
            found = near(library, self.caller, content, also=fact.said_as)
            if not found.has_duplicate and len(content) <= library.settings.max_characters:
                entry = new_entry(content, Origin.CHAT, self.said, fact.standing)
                # What was said later than this turn is not for it to replace.
                older = [old for old in found.entries if old.updated <= self.said]
                candidates.append(Candidate(entry._replace(chat=self.chat, message=self.turn.message), older))
        return candidates

    def _save(self, candidates: list[Candidate]) -> Counter[str]:
        def write(changes: Changes) -> Counter[str]:
            done: Counter[str] = Counter()
            for candidate in self._not_retracted(changes, candidates):
                if changes.is_full and not candidate.replaces:
                    done["discarded"] += 1
                    continue
                # Another replica, or this turn, may have saved the fact in other words since it was looked for.
                is_saved = any(_alike(candidate.entry, other) for other in changes.since(self._revision))
                if what := None if is_saved and not candidate.replaces else reconciling.save(changes, candidate):
                    done[what] += 1
            return done

        return self.library.change(self.caller, write)

    def _not_retracted(self, changes: Changes, candidates: list[Candidate]) -> list[Candidate]:
        """A turn that was waiting for its model must not bring back what the user has deleted meanwhile."""
        if not memory_turns.is_claimed(changes.connection, changes.owner, self.turn.key):
            return []
        if was_forgotten(changes.connection, Scope(changes.owner, self.chat), self.said):
            return []
        if changes.retracted <= self.said:
            return candidates
        stored = {entry.content for entry in changes.since(0)}
        gone = [entry.content for entry in self.known or () if entry.content not in stored]
        if not gone or not stored:
            return []
        retracted = terms(" ".join(gone))
        return [candidate for candidate in candidates if not terms(candidate.entry.content) & retracted]

    async def _merge(self, helper: Helper) -> None:
        library = self.library
        shelf = await asyncio.to_thread(library.shelves.current, self.caller.owner)
        if shelf.version.unmerged < library.settings.merge_after or not self._take_call():
            return
        summaries = []
        if clusters := await asyncio.to_thread(self._clusters):
            with contextlib.suppress(CallFailed):
                summaries = await merging.summarise(helper, clusters)
        saved = await asyncio.to_thread(library.change, self.caller, lambda changes: merging.save(changes, summaries))
        self._count("merged", saved)

    def _clusters(self) -> list[merging.Cluster]:
        self.library.shelves.embed_all(self.caller)
        return merging.clusters(self.library.shelves.current(self.caller.owner), self.library.settings)

    def _delete(self, meant: list[Entry]) -> None:
        def write(changes: Changes) -> int:
            changes.retract(self.said)
            stored = list(filter(None, (changes.find(entry.id) for entry in meant)))
            for entry in stored:
                changes.delete(entry)
            return len(stored)

        if meant:
            self._count("deleted", self.library.change(self.caller, write))

    def _take_call(self) -> bool:
        self._calls_left -= 1
        return self._calls_left >= 0

    def _count(self, what: str, count: int) -> None:
        self.library.count(self.caller, what, count, self.chat)


def _alike(one: Entry, other: Entry) -> bool:
    ours, theirs = terms(one.content), terms(other.content)
    return ours <= theirs and len(theirs - ours) <= 1 and not differ(one.content, other.content)
