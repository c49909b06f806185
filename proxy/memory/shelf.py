"""One user's current memories, indexed for search by words and by meaning."""

import math
import threading
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from proxy.store.memories import Entry, Version
from proxy.text.wording import terms
from proxy.vectors.service import Vector

_ENTRY_BYTES = 1200
# A long memory is judged as if it had this many terms, or no short question could match it.
_LONG_TERMS = 6


class Match(NamedTuple):
    entry: Entry
    words: float  # from 0 to 1: how much of the query and of the memory the shared terms make up
    meaning: float  # the cosine, or 0 without both vectors


class Shelf:
    """Thread-safe. Each memory has a slot in the arrays, and the slots of removed ones are used again."""

    def __init__(self) -> None:
        self.version = Version()
        self.lock = threading.RLock()
        self.is_tidy = False  # vectors left over from deleted memories have been removed
        self.empty_until = 0.0
        self.unembedded: dict[str, None] = {}  # ids, oldest first
        self._entries: list[Entry | None] = []
        self._slots: dict[str, int] = {}
        self._free: list[int] = []
        self._standing: dict[str, Entry] = {}
        self._postings: dict[int, array[int]] = {}
        self._lengths = array("f")
        self._vectors = np.zeros((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def size(self) -> int:
        return _ENTRY_BYTES * (len(self._entries) + 1) + self._vectors.nbytes

    def get(self, memory_id: str) -> Entry | None:
        with self.lock:
            return self._entries[self._slots[memory_id]] if memory_id in self._slots else None

    def newest(self) -> list[Entry]:
        with self.lock:
            return [entry for slot in reversed(self._slots.values()) if (entry := self._entries[slot])]

    def standing(self) -> list[Entry]:
        """Newest first."""
        with self.lock:
            return list(reversed(self._standing.values()))

    def apply(self, changed: Iterable[Entry], still_stored: set[str] | None) -> list[str]:
        """Returns the wordings that are no longer current."""
        with self.lock:
            missing = self._slots.keys() - still_stored if still_stored is not None else ()
            gone = {self._remove(memory_id) for memory_id in missing}
            for entry in changed:
                if entry.id in self._slots:
                    gone.add(self._remove(entry.id))
                if not entry.merged_into:
                    self._add(entry)
                    gone.discard(entry.content)
            return list(gone)

    def set_vectors(self, embedded: Sequence[Entry], vectors: Sequence[Vector | None]) -> None:
        with self.lock:
            for entry, vector in zip(embedded, vectors, strict=True):
                if vector is not None and self.get(entry.id) == entry:
                    if self._slots[entry.id] >= len(self._vectors):
                        grown = np.zeros((len(self._entries) * 9 // 8 + 1, len(vector)), np.float32)
                        grown[: len(self._vectors), : self._vectors.shape[1]] = self._vectors
                        self._vectors = grown
                    self._vectors[self._slots[entry.id]] = vector
                    self.unembedded.pop(entry.id, None)

    def take_unembedded(self, count: int) -> list[Entry]:
        with self.lock:
            ids = [self.unembedded.popitem()[0] for _ in range(min(count, len(self.unembedded)))]
            return [entry for entry in map(self.get, ids) if entry]

    def put_back_unembedded(self, entries: Sequence[Entry]) -> None:
        with self.lock:
            self.unembedded = {entry.id: None for entry in entries if entry.id in self._slots} | self.unembedded

    def vector(self, entry: Entry) -> Vector | None:
        with self.lock:
            slot = self._slots.get(entry.id, len(self._vectors))
            return self._vectors[slot].copy() if slot < len(self._vectors) and self._vectors[slot].any() else None

    def search(
        self, weights: Mapping[int, float], vector: Vector | None, words: float, meaning: float, count: int
    ) -> list[Match]:
        """The best of the memories that reach either of the two scores."""
        with self.lock:
            by_words, by_meaning = self._by_words(weights), np.zeros(len(self._entries), np.float32)
            if vector is not None and len(self._vectors):
                embedded = self._vectors[: len(self._entries)]
                by_meaning[: len(embedded)] = embedded @ vector
            slots = np.flatnonzero((by_words >= words) | (by_meaning >= max(meaning, 1e-6)))
            totals = (by_words + by_meaning)[slots]
            # Among equals, the later slot is most often the newer memory.
            best = slots[np.argsort(totals, kind="stable")[::-1][:count]].tolist()
            return [Match(e, float(by_words[s]), float(by_meaning[s])) for s in best if (e := self._entries[s])]

    def _by_words(self, weights: Mapping[int, float]) -> Vector:
        (explained, shared), total = np.zeros((2, len(self._entries)), np.float32), 1e-9
        for term, weight in weights.items():
            holders = np.array(self._postings.get(term, ()), np.intp)
            rarity = weight * math.log1p((len(self) + 10) / max(len(holders), 1))
            explained[holders] += rarity
            shared[holders] += weight
            total += rarity
        scores: Vector = np.sqrt(explained / total * np.minimum(shared / np.array(self._lengths), 1))
        return scores

    def _add(self, entry: Entry) -> None:
        if not self._free:
            self._free.append(len(self._entries))
            self._entries.append(None)
            self._lengths.append(1)
        slot = self._slots[entry.id] = self._free.pop()
        found = terms(entry.content)
        self._entries[slot], self._lengths[slot] = entry, min(len(found), _LONG_TERMS) or 1
        for term in found:
            if term not in self._postings:
                self._postings[term] = array("i")
            self._postings[term].append(slot)
        self.unembedded[entry.id] = None
        if entry.standing:
            self._standing[entry.id] = entry

    def _remove(self, memory_id: str) -> str:
        slot = self._slots.pop(memory_id)
        entry, self._entries[slot] = self._entries[slot], None
        assert entry
        for term in terms(entry.content):
            self._postings[term].remove(slot)
            if not self._postings[term]:
                del self._postings[term]
        self._vectors[slot : slot + 1] = 0
        self._free.append(slot)
        self._standing.pop(memory_id, None)
        self.unembedded.pop(memory_id, None)
        return entry.content
