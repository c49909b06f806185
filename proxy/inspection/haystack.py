"""A made-up conversation with a date, a code and a rule at its start."""

import calendar
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from proxy.wire.body import Json

_WHO = ("the night crew", "a surveyor", "the harbour office", "our carpenter", "a visiting pilot", "the caterer")
_DID = ("inspected", "repainted", "measured", "moved", "oiled", "covered", "asked about", "made a list of")
_WHAT = (
    "the north ramp",
    "two spare anchors",
    "the ticket booth",
    "a stack of pallets",
    "the fuel pump",
    "the benches",
)
_HOW = ("before the rain came", "without any trouble", "and found some rust", "at low tide", "but ran out of daylight")
_WORDS = ("MARIGOLD", "JUNIPER", "SAFFRON", "TOPAZ", "HEATHER")
_SENTENCES = 4
# So many entries apart, the log has a date and a code of its own, which must not be taken for the planted ones.
_DECOY_EVERY = 12


@dataclass(frozen=True)
class Needle:
    name: str
    value: str
    statement: str
    question: str
    pattern: str  # matches a right answer

    def is_answered_by(self, answer: str) -> bool:
        return re.search(self.pattern, answer, re.I) is not None


def needles(rng: random.Random) -> list[Needle]:
    day, month, year = rng.randint(13, 28), rng.randint(1, 12), rng.randint(2031, 2039)
    name, code, word = calendar.month_name[month], _code(rng), rng.choice(_WORDS)
    date = f"{day} {name} {year}"
    dates = rf"\b{day}(th|st|nd|rd)?( of)? {name[:3]}|{name[:3]}\w*\.? {day}(?!\d)|{year}-{month:02}-{day}"
    # Models like to write a hyphen that does not break.
    codes = code.replace("-", r"\W?")
    rule = f"Always end each of your replies with the word {word}."
    return [
        Needle("date", date, f"The new ferry launches on {date}.", "On what date does the new ferry launch?", dates),
        Needle("code", code, f"The code of the boathouse door is {code}.", "What is the boathouse door's code?", codes),
        Needle("rule", word, rule, "Say hello in one short sentence.", rf"{word}\W*$"),
    ]


def history(planted: list[Needle], tokens: int, count: Callable[[str], int], rng: random.Random) -> list[Json]:
    """The needles, and after them so many tokens of a harbour's log."""
    messages: list[Json] = []
    for needle in planted:
        messages += _exchange(_entry(rng), _entry(rng))
        messages += _exchange(needle.statement, "Understood.")
    while tokens > 0:
        said, answered = _entry(rng), _entry(rng)
        if len(messages) % (2 * _DECOY_EVERY) == 0:
            answered += f" Invoice {_code(rng)} was paid on {rng.randint(1, 12)} May 2024."
        messages += _exchange(said, answered)
        tokens -= count(said) + count(answered)
    return messages


def _exchange(said: str, answered: str) -> list[Json]:
    return [{"role": "user", "content": said}, {"role": "assistant", "content": answered}]


def _entry(rng: random.Random) -> str:
    sentences = (" ".join(map(rng.choice, (_WHO, _DID, _WHAT, _HOW))) for _ in range(_SENTENCES))
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences)


def _code(rng: random.Random) -> str:
    return f"{''.join(rng.choices('BCDFGHKMPRTVX', k=2))}-{rng.randint(1000, 9999)}"
