"""Compares two wordings of a fact."""

import re
import unicodedata

from proxy.text import phrases, signs
from proxy.text.cues import values
from proxy.text.terms import term_ids

_NUMBER = re.compile(r"\d+")
# Models write "The user likes tea" for "I like tea".
_SUBJECT = frozenset(term_ids("user"))


def normalised(text: str) -> str:
    """Without what does not change the meaning: case, spacing, kinds of quote and the final full stop."""
    plain = phrases.simplify(unicodedata.normalize("NFKC", text)).replace("“", '"').replace("”", '"')
    return " ".join(plain.casefold().split()).rstrip(".!。 ")


def terms(text: str) -> frozenset[int]:
    return frozenset(term_ids(text)) - _SUBJECT


def is_negated(text: str) -> bool:
    return signs.has("negation", text)


def adds_values(text: str, source: str) -> bool:
    """Whether the text has a number, name, date or code that the source lacks."""
    return not (_numbers(text) <= _numbers(source) and terms(" ".join(values(text))) <= terms(source))


def differ(one: str, other: str) -> bool:
    """Whether numbers, names or negation tell two similar texts apart. An embedder barely sees these."""
    return adds_values(one, other) or adds_values(other, one) or is_negated(one) != is_negated(other)


def _numbers(text: str) -> set[str]:
    simple = phrases.simplify(text)
    spelled = (match[0].casefold() for match in signs.matches("numeral", simple))
    return {*(digits.lstrip("0") for digits in _NUMBER.findall(simple)), *spelled}
