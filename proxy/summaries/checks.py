"""Whether a summary may stand for its source."""

import re

from proxy.text.cues import Cue, marked_sentences, values
from proxy.text.phrases import simplify
from proxy.text.terms import term_ids
from proxy.tokens.text import O200K

# A refusal, an error message or another language shares fewer of its terms with the source.
_LEAST_SHARED = 0.4
_SPEAKER = re.compile(r"\[(?:user|assistant)\]|</?folded_", re.I)
_THOUSANDS = re.compile(r"(?<=\d)[,.' ](?=\d{3}(?!\d))")
_FIGURE = re.compile(r"\d+(?:\.\d+)*")
_WITH_FIGURES = re.compile(r"\d+(?:st|nd|rd|th)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{2,}\b")
_GERMAN = re.compile(r"\b(?:und|nicht|eine?|der|das|ich)\b")
_ROLES = frozenset(term_ids("user assistant AI model"))


def fault_of(summary: str, source: str) -> str | None:
    """Why it must be thrown away, as a fixed code."""
    terms = set(term_ids(summary)) - _ROLES
    if not terms:
        return "empty"
    if _SPEAKER.search(summary):
        return "not_a_summary"
    if len(terms.intersection(term_ids(source))) < _LEAST_SHARED * len(terms):
        return "unrelated"
    return "new_value" if unsourced(summary, source) else None


def unsourced(summary: str, source: str) -> list[str]:
    """The dates, numbers, codes and names that the source lacks, however either spells them."""
    figures, terms = _figures(source), _ROLES.union(term_ids(source))
    dates = [_parts(value) for sentence in marked_sentences(source) for value in sentence.values]
    # German gives every noun a capital, so there only a run of such words is taken for a name.
    has_capital_nouns = len(_GERMAN.findall(source)) > len(source) / 150
    plain = simplify(source).casefold()
    lacking = sorted(_figures(summary) - figures)
    for value in dict.fromkeys((*values(summary), *filter(_is_name, _CAPITALISED.findall(summary)))):
        if not _FIGURE.search(value):
            is_sourced = terms.issuperset(term_ids(value)) or (has_capital_nouns and " " not in value)
        elif any(Cue.DATE in sentence.cues for sentence in marked_sentences(value)):
            # "3 May" and "12 June" do not make "12 May".
            is_sourced = any(_parts(value) <= date for date in dates)
        else:
            is_sourced = False
        if not is_sourced and not re.search(_whole(value), plain, re.A):
            lacking.append(value)
    return lacking


def _whole(value: str) -> str:
    return rf"(?<!\w){re.escape(simplify(value).casefold())}(?!\w)"


def _is_name(word: str) -> bool:
    """For a word that opens a sentence. The vocabulary is in order of frequency: names are commoner with a capital."""
    capital, lower = (O200K.encoding.encode_ordinary(f" {form}") for form in (word, word.lower()))
    return len(capital) == 1 and (len(lower) > 1 or capital < lower)


def _figures(text: str) -> set[str]:
    return {figure.lstrip("0") for figure in _FIGURE.findall(_THOUSANDS.sub("", simplify(text)))}


def _parts(date: str) -> set[str | int]:
    """Its figures and words, less the year, which a chat states once and then takes for granted."""
    return {*_figures(_YEAR.sub(" ", date)), *term_ids(_WITH_FIGURES.sub(" ", date))}
