"""Finds the `[memory]` phrases of the language files. They are for short texts, so they need no index."""

import re
from functools import cache

from proxy.text import lexicon
from proxy.text.phrases import Phrase, simplify


def matches(kind: str, text: str) -> list[re.Match[str]]:
    """Offsets hold in the original."""
    simple = simplify(text)
    return [match for pattern in _patterns(kind, simple.isascii()) for match in pattern.finditer(simple)]


def has(kind: str, text: str) -> bool:
    simple = simplify(text)
    return any(pattern.search(simple) for pattern in _patterns(kind, simple.isascii()))


def without(kind: str, text: str) -> str:
    kept = list(text)
    for match in matches(kind, text):
        kept[match.start() : match.end()] = " " * len(match[0])
    return "".join(kept)


@cache
def _patterns(kind: str, only_latin: bool) -> list[re.Pattern[str]]:
    return [
        Phrase(kind, line.split(), language.lists).pattern(only_ascii=only_latin)
        for language in lexicon.languages()
        for line in re.split(r"[|\n]", simplify(language.memory.get(kind, "")))
        if (re.search("[a-z]", line) if only_latin else line.strip())
    ]
