"""Sets new facts against stored memories, so that neither a duplicate nor a contradiction is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from proxy.memory.asking import INTEGER, STRING, ask, list_of, numbered, quoted, shape
from proxy.memory.content import tidied
from proxy.models.calls import Helper
from proxy.store.memories import Entry
from proxy.store.memory_changes import Changes, restates
from proxy.text.wording import adds_values, is_negated
from proxy.wire.content import string

_ACTIONS = ["update", "duplicate", "merge", "new"]
# Given room for a text where none is needed, a small model explains itself until it is cut off.
_DECISION = {
    "anyOf": [
        shape(new=INTEGER, action={"type": "string", "enum": ["update", "duplicate", "new"]}, old=list_of(INTEGER)),
        shape(new=INTEGER, action={"type": "string", "enum": ["merge"]}, old=list_of(INTEGER), text=STRING),
    ]
}
_TOKENS_PER_DECISION = 150


@dataclass
class Candidate:
    entry: Entry
    neighbours: list[Entry]
    replaces: list[Entry] = field(default_factory=list)


async def decide(helper: Helper, candidates: list[Candidate]) -> list[Candidate]:
    """Those to be saved. One call covers all that have neighbours. Raises CallFailed."""
    doubtful = [candidate for candidate in candidates if candidate.neighbours]
    old = list(dict.fromkeys(entry for candidate in doubtful for entry in candidate.neighbours))
    lines = []
    for number, candidate in enumerate(doubtful, 1):
        lines.append(f"NEW {number}: {quoted(candidate.entry.content)}")
        lines += (f"  OLD {old.index(entry) + 1}: {quoted(entry.content)}" for entry in candidate.neighbours)
    room = _TOKENS_PER_DECISION * len(doubtful)
    decided: dict[int, Candidate | None] = {}
    for decision in await ask(helper, "reconcile", "decisions", _DECISION, room, notes="\n".join(lines)):
        if isinstance(decision, dict) and (which := numbered(decision.get("new"), len(doubtful))):
            candidate = doubtful[which[0]]
            named = [old[at] for at in numbered(decision.get("old"), len(old)) if old[at] in candidate.neighbours]
            outcome = _outcome(candidate, string(decision.get("action")), named, string(decision.get("text")))
            decided.setdefault(which[0], outcome)
    return [*(candidate for candidate in candidates if not candidate.neighbours), *filter(None, decided.values())]


def keeps_all(merged: str, parts: Sequence[str]) -> bool:
    """Whether a text has every value and negation of its parts, nearly all their words, and no value of its own."""
    return (
        not adds_values(merged, " ".join(parts))
        and is_negated(merged) == any(map(is_negated, parts))
        and all(restates(merged, part) for part in parts)
    )


def save(changes: Changes, candidate: Candidate) -> str | None:
    """Returns what was done. Whatever was replaced or deleted since it was read is left as it is now."""
    entry = candidate.entry
    found = ((old, changes.find(old.id)) for old in candidate.replaces)
    if replaced := [now for old, now in found if now and now.content == old.content]:
        kept = changes.reword(replaced[0], entry._replace(standing=entry.standing or replaced[0].standing))
        changes.absorb(kept, [other for old in replaced[1:] if (other := changes.find(old.id))])
        return "updated"
    if changes.twin(entry.content):
        return None
    changes.add([entry])
    return "added"


def _outcome(candidate: Candidate, action: str, named: list[Entry], text: str) -> Candidate | None:
    entry = candidate.entry
    if action == "new":
        return candidate
    if action not in _ACTIONS or not named:
        return None
    if action == "duplicate":
        return candidate if _adds(entry, named) else None
    if action == "update":
        return Candidate(entry, [], named)
    if keeps_all(merged := tidied(text), [entry.content, *(old.content for old in named)]):
        return Candidate(entry._replace(content=merged, message=None), [], named)
    return candidate


def _adds(entry: Entry, named: list[Entry]) -> bool:
    return all(
        adds_values(entry.content, old.content) or is_negated(entry.content) != is_negated(old.content) for old in named
    )
