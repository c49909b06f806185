"""Which memories a "forget that ..." in a chat means."""

from proxy.access.identity import Caller
from proxy.memory.asking import INTEGER, ask, numbered, quoted
from proxy.memory.library import Library
from proxy.memory.neighbours import near
from proxy.memory.speech import Wish
from proxy.models.calls import Helper
from proxy.store import memories
from proxy.store.memories import Entry
from proxy.text import signs
from proxy.text.wording import adds_values, terms

_ANSWER_TOKENS = 60


def plainly_meant(library: Library, caller: Caller, wish: Wish) -> list[Entry]:
    """Those that hold every word of the wish, and are about nobody else."""
    wanted = terms(wish.subject)
    stored = library.database.run(lambda connection: memories.entries(connection, caller.owner))
    summaries = {entry.merged_into for entry in stored}
    holders = [entry for entry in stored if entry.id not in summaries and wanted <= terms(entry.content)]
    if wish.is_sweeping:
        return holders
    holders = [
        entry for entry in holders if signs.has("others", wish.subject) or not signs.has("others", entry.content)
    ]
    closest = [entry for entry in holders if len(terms(entry.content)) <= len(wanted) + 1]
    return closest or (holders if len(holders) == 1 and len(wanted) > 1 else [])


def possibly_meant(library: Library, caller: Caller, wish: Wish) -> list[Entry]:
    """Never one that lacks a name or number of the wish: "I live in Berlin" is very near "I live in Lisbon"."""
    nearest = near(library, caller, wish.subject, meaning=library.settings.recall_similarity).entries
    return [entry for entry in nearest if not adds_values(wish.subject, entry.content)]


async def chosen(helper: Helper, wishes: list[Wish], candidates: list[Entry]) -> list[Entry]:
    notes = "\n".join(f"{number}: {quoted(entry.content)}" for number, entry in enumerate(candidates, 1))
    subjects = ", ".join(quoted(wish.subject) for wish in wishes)
    numbers = await ask(helper, "forget", "notes", INTEGER, _ANSWER_TOKENS, wish=subjects, notes=notes)
    return [candidates[at] for at in numbered(numbers, len(candidates))]
