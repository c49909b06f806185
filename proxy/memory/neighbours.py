"""Finds the stored memories that are near a text. It blocks, and is for background work."""

from typing import NamedTuple

from proxy.access.identity import Caller
from proxy.memory.library import Library
from proxy.memory.shelf import Match
from proxy.store import memories
from proxy.store.memories import Entry, Origin
from proxy.text.wording import differ, normalised, terms

# "I live in Lisbon" must meet "I live in Berlin", with no embedder too.
_WORDS = 0.25


class Near(NamedTuple):
    entries: list[Entry]  # nearest first
    has_duplicate: bool


def near(library: Library, caller: Caller, text: str, *, also: str = "", meaning: float | None = None) -> Near:
    """`also` lends its words to the search: a correction often names what it corrects."""
    settings, shelf = library.settings, library.shelves.current(caller.owner)
    vector = library.shelves.embed(caller, [text])[0] if len(shelf) else None
    weights = dict.fromkeys(terms(also), 0.5) | dict.fromkeys(terms(text), 1.0)
    floor = settings.neighbour_similarity if meaning is None else meaning
    matches = shelf.search(weights, vector, _WORDS, floor, settings.neighbours)
    # Facts are compared with a summary's originals, so that changing one loses none of the others.
    entries = [entry for match in matches for entry in _parts(library, caller, match.entry)]
    if len(entries) > settings.neighbours:
        entries = sorted(entries, key=lambda entry: -len(terms(entry.content) & weights.keys()))[: settings.neighbours]
    is_known = any(normalised(entry.content) == normalised(text) for entry in entries)
    return Near(entries, is_known or any(_is_same(match, text, settings.duplicate_similarity) for match in matches))


def _is_same(match: Match, text: str, similarity: float) -> bool:
    return match.meaning > similarity and not differ(text, match.entry.content)


def _parts(library: Library, caller: Caller, entry: Entry) -> list[Entry]:
    if entry.source != Origin.MERGE:
        return [entry]
    return library.database.run(lambda connection: memories.originals(connection, caller.owner, entry.id)) or [entry]
