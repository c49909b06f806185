"""Scores an archive's passages against a query."""

from functools import cached_property

import numpy as np

from proxy.planner.archive import Archive, Scores
from proxy.planner.query import Query

_MAX_TERMS = 32
# What a match lends to the passages around it. An answer follows the words that asked for it.
_BEFORE = (0.15, 0.3, 0.45)
_AFTER = (0.6, 0.45, 0.3, 0.25, 0.15, 0.12, 0.08, 0.06)
_TOPIC_RADIUS = 12
_NEAR_WEIGHT, _TOPIC_WEIGHT = 1.0, 0.3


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
    def relevance(self) -> Scores:
        """From 0 to 1. BM25, with each term also lending to the passages near it and to its whole topic."""
        size = len(self.archive)
        scores = np.zeros(size)
        near_kernel = np.array((*_BEFORE, 1.0, *_AFTER))
        topic_kernel = np.bartlett(2 * _TOPIC_RADIUS + 3)[1:-1]
        for weight, passages, strengths in self._matches:
            own = np.zeros(size)
            own[passages] = strengths
            near = np.convolve(own, near_kernel)[len(_BEFORE) :][:size]
            topic = np.convolve(own, topic_kernel)[_TOPIC_RADIUS:][:size]
            scores += weight * (own * 0.3 + _NEAR_WEIGHT * np.tanh(near) + _TOPIC_WEIGHT * np.tanh(topic))
        return scores / (scores.max(initial=0) or 1)
