"""Made-up chats whose words are as varied as real ones: the tokenizer's own words, drawn by Zipf's law."""

import random
import re
from functools import cache
from itertools import accumulate

from support.histories import assistant, user

from proxy.tokens.text import O200K

_WORDS = {"en": r" [a-z]{2,}", "zh": r"[\u4e00-\u9fff]+"}


@cache
def _vocabulary(language):
    pieces = (O200K.encoding.decode([rank]) for rank in range(O200K.encoding.n_vocab))
    words = [piece for piece in pieces if re.fullmatch(_WORDS[language], piece)][:20_000]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


class Writer:
    def __init__(self, seed, language="en"):
        self._random, self._language = random.Random(seed), language

    def text(self, tokens):
        words, weights = _vocabulary(self._language)
        sentences = []
        for _ in range(max(tokens // 16, 1)):
            chosen = self._random.choices(words, cum_weights=weights, k=14)
            chosen[7] = self._random.choice((",", ",", chosen[7].title(), f" {self._random.randrange(2000)}", ""))
            sentences.append("".join(chosen).strip().capitalize() + ("。" if self._language == "zh" else ". "))
            sentences.append("\n\n" * (self._random.random() < 0.2))
        return "".join(sentences).strip()

    def question(self, tokens=50):
        return user(self.text(tokens)[:-1] + self._random.choice("?."))

    def exchange(self, asked=50, answered=350):
        return [self.question(asked), assistant(self.text(answered))]

    def chat(self, tokens):
        return [message for _ in range(tokens // 385) for message in self.exchange()]
