"""Finds the phrases of the language files in a sentence.

A phrase is compiled, and searched for, only in a sentence that holds its words. To test that for all phrases at once,
each word maps to a bit set of the phrase slots that it can fill.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial, reduce
from itertools import chain
from operator import add, or_

from proxy.text import lexicon
from proxy.text.memo import WordMemo
from proxy.text.scripts import SPACED

_LETTER = f"[{SPACED}]"
_SPACED_RUN = re.compile(rf"\*?{_LETTER}+\*?")
_DIGIT = re.compile(r"\d")
_CHECKED_SLOTS = 3

_FIGURES = {
    "{day}": r"(?<![\d.:])(?:3[01]|[12]\d|0?[1-9])(?!\d|[:,]\d\d(?!\d\d))",
    "{hour}": r"(?<![\d.:])(?:2[0-4]|[01]?\d)(?:[:.][0-5]\d)?(?!\d)",
    "{year}": r"(?<!\d)(?:1[3-9]|20)\d\d(?!\d)",
    "{slashed}": r"(?<![\d/])[0-3]?\d/[0-3]?\d(?![\d/])",
    "{n}": r"(?<!\d)\d{1,4}(?!\d)",
}
_MARKS = {
    "...": r"[^.!?;。]{0,50}?",
    "$": r"(?=\s{0,3}(?:$|[,.!?;:、。…)—–،؟।]|- ))",
    "{Name}": r"[\"'“«„]?(?-i:[A-ZÀ-ÞА-ЯІЇЄŁŚŻİ])",
}
_CLAUSE_START = r"(?:^|[,;:、،(—–]|[-.)\]] )[\W\d_]{0,8}?"

# One character for one, so that offsets hold in the original.
_VARIANTS = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **{zero + digit: 48 + digit for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for digit in range(10)},
    **str.maketrans("’ʼёЁأإآیکıİ‐‑\u200c\xa0\u202f\u3000", "''еЕااايكiI--    "),
}


def simplify(text: str) -> str:
    """Evens out spelling variants, widths and digits without moving any character."""
    return text if text.isascii() else text.translate(_VARIANTS)


class Phrase:
    def __init__(self, kind: str, slots: list[str], lists: dict[str, str]) -> None:
        self.kind = kind
        self._slots = slots
        self._lists = lists
        self._patterns: dict[bool, re.Pattern[str]] = {}

    def pattern(self, *, only_ascii: bool) -> re.Pattern[str]:
        """Matches in simplified text. The full class of letters takes most of the time to compile."""
        if only_ascii not in self._patterns:
            self._patterns[only_ascii] = self._compile("[A-Za-z]" if only_ascii else _LETTER)
        return self._patterns[only_ascii]

    def found_in(self, text: str) -> Iterator[re.Match[str]]:
        return self.pattern(only_ascii=text.isascii()).finditer(text)

    def _compile(self, letter: str) -> re.Pattern[str]:
        choice = partial(self._choice, f"(?-i:(?<!{letter}))", f"(?-i:(?!{letter}))")
        source = ""
        gap = ""
        for slot in self._slots:
            if slot == "^":
                source += rf"{_CLAUSE_START}(?:{choice('{lead}')}[ ,、،]{{0,3}}){{0,3}}"
            elif slot == "$":
                source += _MARKS[slot]
            elif slot.startswith("!"):
                source += rf"(?! {{0,3}}{choice(slot[1:])})"
            elif slot.startswith("["):
                source += f"(?:{gap}{choice(slot[1:-1])})?" if gap else f"(?:{choice(slot[1:-1])} ?)?"
            else:
                source += gap + choice(slot)
                gap = " {0,3}"
        return re.compile(source, re.IGNORECASE)

    def _choice(self, word_start: str, word_end: str, slot: str) -> str:
        if slot in _FIGURES or slot in _MARKS:
            return _FIGURES.get(slot) or _MARKS[slot]
        groups = defaultdict(list)
        for option in sorted(_options(slot, self._lists), key=len, reverse=True):
            body = re.escape(option).replace("_", " ").replace(r"\*", r"[^\s,.!?;:]{0,20}")
            edges = (bool(_SPACED_RUN.match(option[:2])), bool(_SPACED_RUN.match(option.rstrip("*")[-1:])))
            groups[edges].append(body if option == option.lower() else f"(?-i:{body})")
        choices = [
            f"{word_start if before else ''}(?:{'|'.join(bodies)}){word_end if after else ''}"
            for (before, after), bodies in groups.items()
        ]
        return f"(?:{'|'.join(choices) or '(?!)'})"


def _options(slot: str, lists: dict[str, str]) -> list[str]:
    options = []
    for option in slot.split("/"):
        options += simplify(lists.get(option[1:-1], "")).split() if option.startswith("{") else [option]
    return options


def _key(option: str) -> str:
    """What a sentence must hold for the option to match: a word, an affix, or up to two other characters."""
    option = option.lower()
    if _SPACED_RUN.fullmatch(option):
        return option
    return max(_SPACED_RUN.findall(option), key=len, default="") or option.strip("*_")[:2].rstrip("*_")


class _Index:
    def __init__(self) -> None:
        self.phrases: list[Phrase] = []
        fills: list[tuple[dict[str, str], dict[str, list[tuple[int, int]]]]] = []
        for language in lexicon.languages():
            places = defaultdict(list)
            for kind, block in language.phrases.items():
                for line in simplify(block).replace("\n", "|").split("|"):
                    if slots := line.split():
                        required = [slot for slot in slots if slot[0] not in "^![" and slot not in _MARKS]
                        for rank in range(_CHECKED_SLOTS):
                            # Slots are reused when there are too few, and the last is often the most telling.
                            slot = required[-1 if rank >= min(len(required), _CHECKED_SLOTS) - 1 else rank]
                            places[slot].append((rank, len(self.phrases)))
                        self.phrases.append(Phrase(kind, slots, language.lists))
            fills.append((language.lists, places))
        self.bits: dict[str, int] = {}
        for lists, slot_places in fills:
            for slot, spots in slot_places.items():
                bits = sum(1 << (rank * len(self.phrases) + number) for rank, number in spots)
                for key in ["0"] if slot in _FIGURES else map(_key, _options(slot, lists)):
                    self.bits[key] = self.bits.get(key, 0) | bits
        self._starts: dict[str, list[str]] = defaultdict(list)
        self._ends: dict[str, list[str]] = defaultdict(list)
        for key in self.bits:
            if key.endswith("*"):
                self._starts[key[:2]].append(key)
            elif key.startswith("*"):
                self._ends[key[-2:]].append(key)
        self._bits_of_run = WordMemo(self._run_bits, 60_000).__getitem__
        self.bits_of_word = WordMemo(self._word_bits, 60_000).__getitem__

    def _word_bits(self, word: str) -> int:
        word = word.lower()
        if _SPACED_RUN.fullmatch(word) and "*" not in word:
            return self._bits_of_run(word)
        keys = ["0"] if _DIGIT.search(word) else []
        rest = _SPACED_RUN.sub("", word)
        keys += rest
        keys += map(add, rest, rest[1:], strict=False)
        runs = map(self._bits_of_run, _SPACED_RUN.findall(word.replace("*", " ")))
        return reduce(or_, filter(None, chain(map(self.bits.get, set(keys)), runs)), 0)

    def _run_bits(self, run: str) -> int:
        bits = self.bits.get(run, 0)
        for key in self._starts.get(run[:2], ()):
            if run.startswith(key[:-1]):
                bits |= self.bits[key]
        for key in self._ends.get(run[-2:], ()):
            if run.endswith(key[1:]):
                bits |= self.bits[key]
        return bits


_index = cache(_Index)


def candidates(sentence: str) -> Iterator[Phrase]:
    """The phrases whose words are all in a simplified sentence."""
    index = _index()
    bits = reduce(or_, filter(None, map(index.bits_of_word, sentence.split())), 0)
    count = len(index.phrases)
    bits &= (bits >> count) & (bits >> 2 * count)
    while bits:
        number = bits.bit_length() - 1
        bits ^= 1 << number
        yield index.phrases[number]
