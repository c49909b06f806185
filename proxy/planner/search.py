"""Scores an archive's passages against a query."""

from functools import cached_property

import numpy as np

from proxy.planner.archive import Archive, Scores, scaled
from proxy.planner.query import Query

_MAX_TERMS = 32
# What a match lends to the passages around it. An answer follows the words that asked for it.
_BEFORE = (0.15, 0.3, 0.45)
_AFTER = (0.6, 0.45, 0.3, 0.25, 0.15, 0.12, 0.08, 0.06)
_TOPIC_RADIUS = 12


class Search:
    def __init__(self, archive: Archive, query: Query) -> None:
        self.archive, self.query = archive, query
        terms = list(query.weights)
        postings = archive.postings(terms)
        holders = np.array([len(passages) for passages, _ in postings], np.intp)
        weights = archive.rarity(holders) * np.array(list(query.weights.values()))
        self.weights = dict(zip(terms, (weights / (weights.sum() or 1)).tolist(), strict=True))
        found = sorted(np.flatnonzero(holders).tolist(), key=lambda index: -weights[index])[:_MAX_TERMS]
        self._matches = [(self.weights[terms[index]], *postings[index]) for index in found]

    @cached_property
    def explained(self) -> Scores:
        """For each passage, the share of the query's weight that it holds."""
        shares = np.zeros(len(self.archive))
        for weight, passages, _ in self._matches:
            shares[passages] += weight
        return shares

    @cached_property
    def own(self) -> Scores:
        """BM25. This and the scores below run from 0 to 1."""
        scores = np.zeros(len(self.archive))
        for weight, passages, strengths in self._matches:
            scores[passages] += weight * strengths
        return scaled(scores)

    @cached_property
    def near(self) -> Scores:
        return self._spread(np.array((*_BEFORE, 1.0, *_AFTER)), len(_BEFORE))

    @cached_property
    def topic(self) -> Scores:
        return self._spread(np.bartlett(2 * _TOPIC_RADIUS + 3)[1:-1], _TOPIC_RADIUS)

    @cached_property
    def relevance(self) -> Scores:
        return scaled(0.5 * self.own + self.near + 0.3 * self.topic)

    def _spread(self, kernel: Scores, before: int) -> Scores:
        """Each term lends to the passages around it, but only so much: several terms beat one term often."""
        scores = np.zeros(size := len(self.archive))
        for weight, passages, strengths in self._matches:
            own = np.zeros(size)
            own[passages] = strengths
            scores += weight * np.tanh(np.convolve(own, kernel)[before:][:size])
        return scaled(scores)
