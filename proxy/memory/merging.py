"""Merges clusters of old, related memories into summaries."""

import time

from proxy.memory.asking import INTEGER, STRING, ask, numbered, quoted, shape
from proxy.memory.content import new_entry, tidied
from proxy.memory.reconciling import keeps_all
from proxy.memory.shelf import Shelf
from proxy.models.calls import Helper
from proxy.settings.memory import MemorySettings
from proxy.store.memories import Entry, Origin
from proxy.store.memory_changes import Changes
from proxy.text.wording import terms
from proxy.wire.content import string

Cluster = list[Entry]

_SUMMARY = shape(group=INTEGER, text=STRING)
# These keep the one call small, and a summary short enough to be recalled.
_CLUSTERS_PER_CALL, _CLUSTER_CHARACTERS, _SEEDS, _NEAREST = 3, 600, 300, 24
_TOKENS_PER_SUMMARY = 300


def clusters(shelf: Shelf, settings: MemorySettings) -> list[Cluster]:
    """Summaries are never merged again, so no text is written from another summary."""
    latest = time.time() - settings.merge_age_days * 24 * 3600
    free = {
        entry.id: entry
        for entry in shelf.newest()
        if entry.updated <= latest and not (entry.standing or entry.kept_apart or entry.source == Origin.MERGE)
    }
    found: list[Cluster] = []
    for seed in list(free.values())[:_SEEDS]:
        if seed.id not in free or len(found) == _CLUSTERS_PER_CALL:
            continue
        vector, alike = shelf.vector(seed), settings.merge_similarity
        weights = dict.fromkeys(terms(seed.content), 1.0) if vector is None else {}
        cluster, room = [], _CLUSTER_CHARACTERS
        for entry, _, _ in shelf.search(weights, vector, alike, alike, _NEAREST):
            if entry.id in free and len(entry.content) <= room:
                cluster.append(entry)
                room -= len(entry.content)
        if len(cluster) >= settings.merge_size:
            found.append(sorted(free.pop(entry.id) for entry in cluster))
    return found


async def summarise(helper: Helper, found: list[Cluster]) -> list[tuple[Cluster, str]]:
    """The summaries that lose nothing. Raises CallFailed."""
    groups = "\n".join(
        f"GROUP {number}: {' '.join(quoted(entry.content) for entry in cluster)}"
        for number, cluster in enumerate(found, 1)
    )
    answers = await ask(helper, "merge", "summaries", _SUMMARY, _TOKENS_PER_SUMMARY * len(found), groups=groups)
    texts = {
        at: tidied(string(answer.get("text")))
        for answer in answers
        if isinstance(answer, dict)
        for at in numbered(answer.get("group"), len(found))
    }
    return [
        (found[at], text)
        for at, text in texts.items()
        if len(text) <= 2 * _CLUSTER_CHARACTERS and keeps_all(text, [entry.content for entry in found[at]])
    ]


def save(changes: Changes, summaries: list[tuple[Cluster, str]]) -> int:
    """Returns how many were saved: none whose originals have changed meanwhile."""
    saved = 0
    for cluster, text in summaries:
        if all(changes.find(entry.id) == entry for entry in cluster) and not changes.twin(text):
            changes.merge(cluster, new_entry(text, Origin.MERGE, max(entry.updated for entry in cluster), False))
            saved += 1
    changes.merged_all()
    return saved
