"""Orders passages by how likely they are to answer the question, for each token that they cost.

The weights are log-odds from a logistic regression; docs/benchmarks.md says on what.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from proxy.planner.archive import Archive, Indexes, Scores, scaled
from proxy.planner.meaning import Embedded, Models, Vectors
from proxy.planner.quoting import LABEL_TOKENS
from proxy.planner.search import Search
from proxy.text import signs
from proxy.text.terms import term_ids


class _Weights(NamedTuple):
    near: float  # the question's terms in the passage and beside it
    topic: float  # and in the stretch around it
    message: float  # the best match in its message
    reply: float  # and in the next message
    feedback: float  # terms that the best matches add
    speaker: float  # said by someone whom the question names
    time: float  # said at a time that the question names
    figures: float
    novelty: float  # terms that occur here first
    length: float
    message_length: float


_LEXICAL = _Weights(3.4, 2.1, 1.3, 1.15, 1.2, 2.8, 1.25, 1.0, 0.45, 0.5, -1.3)
_WITH_VECTORS = _Weights(3.55, 1.6, 0.1, 0.0, 0.4, 2.65, 1.5, 1.4, 0.6, 0.05, -1.1)
_CLOSE, _CLOSE_BEFORE, _CLOSE_AFTER, _CLOSE_TO_BEST = 1.9, 0.8, 0.5, 1.15
_TOOL_OUTPUT = -1.0
# A pasted document is no less likely to hold an answer than a long reply is.
_LONG_MESSAGE_TOKENS = 600
_BEST, _CLOSEST, _FEEDBACK_TERMS = 5, 2, 20
_RERANKED, _RERANK_WEIGHT = 60, 3.0
# So far below the best few in log-odds, a passage is not worth its tokens. One that stands out sets no bar.
_DEPTH = 9.0
_ECHOES = 3
_DIGIT = re.compile(r"\d")


def ranked(search: Search, embedded: tuple[Embedded, Vectors] | None, models: Models | None) -> Indexes:
    archive, terms = search.archive, frozenset(search.query.weights)
    speaker = _by_named_speaker(archive, terms, search.query.text)
    best = _top(search.own + search.near + 0.3 * speaker, _BEST)
    by_message = np.zeros(len(archive.items) + 1)
    np.maximum.at(by_message, archive.position, search.own)
    signals = (
        *(search.near, search.topic, by_message[archive.position], by_message[archive.position + 1]),
        *(_feedback(archive, best, terms), speaker, _at_named_time(archive, terms), *archive.remembered(_traits)),
    )
    worth = np.array(_WITH_VECTORS if embedded else _LEXICAL) @ np.array(signals) + _TOOL_OUTPUT * archive.by_tool
    matches = best[search.own[best] > 0]
    if embedded:
        vectors, question = embedded
        close = vectors.closeness(question)
        alike = vectors.closeness(vectors.centre_of(_top(close + search.own + 0.3 * speaker, _BEST)))
        beside = np.convolve(close, (_CLOSE_AFTER, _CLOSE, _CLOSE_BEFORE))[1:-1]
        worth += beside + _CLOSE_TO_BEST * alike
        matches = np.append(matches, _top(close, _CLOSEST))
    worth[archive.repeated] = -np.inf
    floor = worth[_top(worth, _BEST)][-1] - _DEPTH
    # However the other signs fall, the plain best matches come first.
    worth[matches[~archive.repeated[matches]]] = worth.max()
    if models:
        candidates = _top(worth, _RERANKED)
        scores = models.rerank(search.query.text, [archive.text(archive.span(p)) for p in candidates.tolist()])
        worth[candidates[: len(scores)]] += _RERANK_WEIGHT * np.array(scores)
    return _without_echoes(archive, _top(worth, int((worth > floor).sum())))


def _without_echoes(archive: Archive, order: Indexes) -> Indexes:
    """Only the best few of a message that was sent again and again. A "Yes" beside a match is among them."""
    wordings = archive.remembered(_wordings)[order]
    grouped = np.argsort(wordings, kind="stable")
    ranks = np.arange(len(order)) - wordings[grouped].searchsorted(wordings[grouped])
    return order[np.sort(grouped[ranks < _ECHOES])]


def _wordings(archive: Archive) -> Indexes:
    """For each passage, the same one in the last message that is exactly like its own."""
    last = {item.fingerprint: at for at, item in enumerate(archive.items)}
    alike = np.array([last[item.fingerprint] for item in archive.items], np.intp)[archive.position]
    wordings: Indexes = np.arange(len(archive)) - archive.firsts[archive.position] + archive.firsts[alike]
    return wordings


def _top(scores: Scores, count: int) -> Indexes:
    return np.argsort(-scores, kind="stable")[:count]


def _traits(archive: Archive) -> tuple[Scores, ...]:
    figures = np.array([bool(_DIGIT.search(text)) for text in archive.texts()], float)
    message_tokens = np.bincount(archive.position, archive.tokens)[archive.position].clip(max=_LONG_MESSAGE_TOKENS)
    lengths = (np.log(tokens + LABEL_TOKENS) for tokens in (archive.tokens, message_tokens))
    return figures, np.log1p(archive.first_uses()), *lengths


def _by_named_speaker(archive: Archive, terms: frozenset[int], question: str) -> Scores:
    """With no other name, "I" names the user. Beside a "you", it may be about what they were told."""
    named = np.zeros(len(archive.items))
    for name, positions in archive.headings.speakers.items():
        named[positions] = not terms.isdisjoint(term_ids(name))
    if not named.any() and signs.has("personal", question):
        return np.where(archive.by_user, 0.5 if signs.has("second_person", question) else 1.0, 0.0)
    return named[archive.position]


def _at_named_time(archive: Archive, terms: frozenset[int]) -> Scores:
    stamps = archive.headings.stamps
    shared = np.array([0, *(len(terms.intersection(term_ids(archive.text(stamp)))) for stamp in stamps)])
    over = np.searchsorted([stamp.position for stamp in stamps], archive.position, "right")
    return np.asarray(shared.clip(max=3)[over] ** 2 / 4)


def _feedback(archive: Archive, best: Indexes, asked: frozenset[int]) -> Scores:
    """An answer spread over several messages shares words that the question lacks."""
    found = Counter(
        term for p in best.tolist() for term in sorted(set(term_ids(archive.text(archive.span(p)))) - asked)
    )
    postings = archive.postings(list(found))
    holders = np.array([len(passages) for passages, _ in postings], np.intp)
    weights = np.array(list(found.values())) * archive.rarity(holders) * (holders > 1)
    scores = np.zeros(len(archive))
    for index in _top(weights, _FEEDBACK_TERMS).tolist():
        passages, strengths = postings[index]
        scores[passages] += weights[index] * strengths
    # The best matches would trivially match their own words most.
    return scaled(scores.clip(max=np.sort(scores)[-min(_BEST + 1, len(scores))]))
