"""Whether a text is English, and whether a model reads anything else."""

import re
from functools import cache

import numpy as np

from proxy.text import lexicon
from proxy.text.scripts import DENSE
from proxy.vectors.backend import Matrix

_SAMPLE = 400
_WORD = re.compile(rf"[{DENSE}]{{1,2}}|[^\W\d_{DENSE}]+(?:'[a-z]+)?")
# So many words with no English function word among them are in a language for which we have no list.
_TELLING_WORDS = 8
_FOREIGN_SHARE = 0.1
# English function words that other languages have too. The other lists leave them out, as search must.
_AMBIGUOUS = frozenset("a am an as also do has he i in is me no on so to was we will".split())  # noqa: SIM905

# Four sentences in English, then in German, Russian and Chinese. They share no name, figure or cognate.
PROBES = (
    *("The dog sleeps under the table.", "I paid too much for these shoes."),
    *("It will snow tomorrow evening.", "Her brother teaches at a school."),
    *("Der Hund schläft unter dem Tisch.", "Ich habe für diese Schuhe zu viel bezahlt."),
    *("Morgen Abend wird es schneien.", "Ihr Bruder unterrichtet an einer Schule."),
    *("Собака спит под столом.", "Я слишком много заплатил за эти туфли."),
    *("Завтра вечером пойдёт снег.", "Её брат преподаёт в школе."),
    *("狗在桌子下面睡觉。", "这双鞋我买贵了。", "明天晚上会下雪。", "她哥哥在学校教书。"),
)
_SENTENCES = 4


def matches_translations(rows: Matrix) -> bool:
    """Whether the vectors of `PROBES` put each translation nearest to its original, but for one at most."""
    nearest = (rows[_SENTENCES:] @ rows[:_SENTENCES].T).argmax(axis=1)
    return int((nearest != np.arange(len(nearest)) % _SENTENCES).sum()) <= 1


def is_english(text: str) -> bool:
    english, foreign, words = _evidence(text)
    return english >= foreign and (english > 0 or words < _TELLING_WORDS)


def is_foreign(text: str) -> bool:
    """Not the opposite of `is_english`: code and lists are neither."""
    english, foreign, words = _evidence(text)
    return foreign > english and foreign > _FOREIGN_SHARE * words


def _evidence(text: str) -> tuple[int, int, int]:
    """How many words speak for English, how many against, and how many there are."""
    words = _WORD.findall(text[:_SAMPLE].replace("’", "'"))
    only_english, shared, only_foreign = _function_words()
    english = ambiguous = foreign = 0
    for word in words:
        lower = word.lower()
        english += lower in only_english
        ambiguous += lower in shared
        # An accent in a capitalised word says little: José goes to Zürich in English too.
        foreign += lower in only_foreign or not (word.isascii() or "A" <= word[0] <= "Z")
    return english + (ambiguous if english or not foreign else 0), foreign, len(words)


@cache
def _function_words() -> tuple[frozenset[str], ...]:
    lists = {language.code: frozenset(language.lists.get("stop", "").split()) for language in lexicon.languages()}
    english = lists.pop("en")
    foreign = _AMBIGUOUS.union(*lists.values())
    return english - foreign, english & foreign, foreign - english
