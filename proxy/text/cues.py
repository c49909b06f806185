"""Finds the sentences that matter later: rules, corrections, dates, codes and numbers."""

import enum
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from proxy.text import chunks, figures, lexicon, phrases
from proxy.text.scripts import CASED


class Cue(enum.IntFlag):
    RULE = enum.auto()
    CORRECTION = enum.auto()
    DATE = enum.auto()
    CODE = enum.auto()
    NUMBER = enum.auto()


class Marked(NamedTuple):
    start: int
    end: int
    cues: Cue
    values: tuple[str, ...]


class Reading(NamedTuple):
    marked: list[Marked]  # the sentences with at least one cue
    values: list[str]  # the distinct dates, codes and proper names, in order and word for word


_Found = tuple[int, int, Cue]

_LONGEST_SENTENCE = 1000
_LONGEST_VALUE = 60
# Longer tokens are encoded data, which nobody quotes.
_LONGEST_CODE = 128
_PHRASE_CUES = {"rule": Cue.RULE, "command": Cue.RULE, "correction": Cue.CORRECTION}

_DIGIT = re.compile(r"[0-9]")
_ADDRESS_HINT = re.compile(r"[@/\\]|\.\w")
_LIST_NUMBER = re.compile(r"[#* ]{0,6}\d{1,2}[.)、](?!\d)")
_QUESTION_MARK = re.compile(r"[?؟\u037e՞፧]\W{0,8}$|^\W{0,3}¿")
# The look-behind comes second, since a pattern that opens with a class is searched for faster.
_CASED_WORD = re.compile(
    rf"[^\W\d_a-zа-я\u0530-\u1dff\u1f00-\U0010ffff](?<![{CASED}\d_].)"
    rf"[{CASED}\d]*+(?:(?:[-&]|'(?=[A-Z]))[{CASED}]++)*+"
)
_TITLE = re.compile(r"[「『《〈【“«\"]([^\n「『《〈【“«」』》〉】”»\"]{2,60})[」』》〉】”»\"]")
_OPENING = re.compile(r"^[\W\d_]*$|[:|][\W_]*$|[\"“(]$")


def read(text: str) -> Reading:
    marked = []
    distinct: dict[str, None] = {}
    for start, sentence in _sentences(text):
        cues, found = _read(sentence)
        if cues:
            stated = dict.fromkeys(text[start + left : start + right] for left, right, _ in found)
            marked.append(Marked(start, start + len(sentence), Cue(cues), tuple(stated)))
        spans = [(left, right) for left, right, cue in found if cue is not Cue.NUMBER]
        spans += _names(_blanked(sentence, spans))
        for left, right in sorted(spans):
            if right - left <= _LONGEST_VALUE:
                distinct[text[start + left : start + right]] = None
    return Reading(marked, list(distinct))


def marked_sentences(text: str) -> list[Marked]:
    return read(text).marked


def values(text: str) -> list[str]:
    return read(text).values


def question_share(text: str) -> float:
    """The share of the text, by characters, that asks something or asks to recall."""
    asking = total = 0
    for _, sentence in _sentences(text):
        total += len(sentence)
        if _QUESTION_MARK.search(sentence) or any(
            phrase.kind == "question" and any(phrase.found_in(sentence)) for phrase in phrases.candidates(sentence)
        ):
            asking += len(sentence)
    return asking / total if total else 0.0


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence's offset and simplified text. Endless ones come in pieces."""
    simple = phrases.simplify(text)
    for start, end in chunks.sentences(text):
        sentence = simple[start:end]
        if len(sentence) <= _LONGEST_SENTENCE:
            yield start, sentence
            continue
        for left, right in chunks.passages(sentence, _LONGEST_SENTENCE // 2):
            if piece := sentence[left:right].lstrip():
                yield start + right - len(piece), piece.rstrip()


def _read(sentence: str) -> tuple[int, list[_Found]]:
    """A sentence's cues, and where its values are."""
    cues = 0
    dates: list[tuple[int, int]] = []
    for phrase in phrases.candidates(sentence):
        if phrase.kind == "date":
            dates += map(re.Match.span, phrase.found_in(sentence))
        elif phrase.kind == "command" and _QUESTION_MARK.search(sentence):
            continue
        elif (cue := _PHRASE_CUES.get(phrase.kind)) and not cues & cue.value and any(phrase.found_in(sentence)):
            cues |= cue.value
    found = _values_in(sentence, dates)
    for _, _, cue in found:
        cues |= cue.value
    return cues, found


def _values_in(sentence: str, dates: list[tuple[int, int]]) -> list[_Found]:
    """Each kind of value is blanked out before the next, looser kind is looked for."""
    found: list[_Found] = []
    if _ADDRESS_HINT.search(sentence) and (spans := list(map(re.Match.span, figures.ADDRESS.finditer(sentence)))):
        found += [(left, right, Cue.CODE) for left, right in spans]
        sentence = _blanked(sentence, spans)
        dates = [(left, right) for left, right in dates if "\0" not in sentence[left:right]]
    has_digit = _DIGIT.search(sentence)
    if has_digit:
        dates += map(re.Match.span, figures.DATE.finditer(sentence))
    if dates:
        dates = _merged(dates)
        found += [(left, right, Cue.DATE) for left, right in dates]
        sentence = _blanked(sentence, dates)
    if has_digit:
        if label := _LIST_NUMBER.match(sentence):
            sentence = _blanked(sentence, [label.span()])
        if _DIGIT.search(sentence):
            found += _codes_and_numbers(sentence)
    found.sort()
    return found


def _codes_and_numbers(sentence: str) -> list[_Found]:
    numbers = list(figures.number().finditer(sentence))
    amounts = [match.span() for match in numbers if match.lastgroup]
    codes = [
        match.span()
        for match in figures.CODE.finditer(sentence)
        if (not match.lastgroup or (not match[0].isalpha() and figures.is_code(match[0])))
        and not any(left <= match.start() and match.end() <= right for left, right in amounts)
    ]
    if codes:
        numbers = list(figures.number().finditer(_blanked(sentence, codes)))
        codes = [(left, right) for left, right in codes if right - left <= _LONGEST_CODE]
    return [(left, right, Cue.CODE) for left, right in codes] + [(*match.span(), Cue.NUMBER) for match in numbers]


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for left, right in sorted(spans):
        if merged and left <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(right, merged[-1][1]))
        else:
            merged.append((left, right))
    return merged


def _blanked(sentence: str, spans: list[tuple[int, int]]) -> str:
    for left, right in spans:
        sentence = sentence[:left] + "\0" * (right - left) + sentence[right:]
    return sentence


def _names(sentence: str) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for word in _CASED_WORD.finditer(sentence):
        left, right = word.span()
        if not word[0][0].isupper():
            continue
        if runs and sentence[runs[-1][1] : left] in _name_links():
            runs[-1] = (runs[-1][0], right)
        elif word[0].lower() not in _not_names():
            runs.append((left, right))
    # A lone capitalised word proves nothing where any word would have a capital.
    names = [
        (left, right)
        for left, right in runs
        if right - left > 1 and (" " in sentence[left:right] or not _OPENING.search(sentence[max(left - 8, 0) : left]))
    ]
    if not sentence.isascii():
        titles = [title.span(1) for title in _TITLE.finditer(sentence) if title[1].lower() == title[1].upper()]
        names += [(left, right) for left, right in titles if "\0" not in sentence[left:right]]
    return names


@cache
def _name_links() -> frozenset[str]:
    return frozenset([" ", *(f" {word} " for word in lexicon.words("name_link"))])


@cache
def _not_names() -> frozenset[str]:
    return frozenset(phrases.simplify(word) for name in ("stop", "lead", "not_name") for word in lexicon.words(name))
