"""The second stage of scoring: how close passages are to the question in meaning."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from proxy.planner.archive import Archive, Indexes, Mask, Scores

Vectors = NDArray[np.float32]

# A match is told from chance by how far it beats the passage of this rank.
USUAL_RANK = 0.9


class Embedded:
    """An archive's vectors, less their mean: what a whole chat shares says nothing about one passage."""

    def __init__(self, vectors: Vectors, ready: Mask) -> None:
        self.vectors, self.ready = vectors, ready
        self._mean = vectors.sum(axis=0) / max(int(ready.sum()), 1)
        self._offsets = vectors @ self._mean
        self._lengths = np.sqrt(np.maximum(1 - 2 * self._offsets + self._mean @ self._mean, 1e-6))

    def closeness(self, vector: Vectors) -> Scores:
        """In units of three standard deviations. A passage with no vector counts as average."""
        centred = vector - self._mean
        cosines = (self.vectors @ centred - self._mean @ centred) / self._lengths
        known = cosines[self.ready]
        return np.asarray(np.where(self.ready, (cosines - known.mean()) / (3 * known.std() + 1e-6), 0), np.float64)

    def lead_of_best(self, vector: Vectors) -> float:
        """A difference of cosines, since models disagree on the cosine of unrelated texts."""
        cosines = np.sort((self.vectors @ vector)[self.ready])
        return float(cosines[-1] - cosines[int(USUAL_RANK * (len(cosines) - 1))])

    def centre_of(self, passages: Indexes) -> Vectors:
        known = passages[self.ready[passages]]
        return np.asarray(self.vectors[known].mean(axis=0) if len(known) else self._mean)


class Models(Protocol):
    """Whatever is ready now. Nothing here waits beyond a small time budget."""

    def embedded(self, archive: Archive, question: str) -> tuple[Embedded, Vectors] | None: ...

    def rerank(self, question: str, texts: Sequence[str]) -> Sequence[float]: ...
