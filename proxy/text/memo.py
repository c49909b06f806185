"""A bounded cache for per-word work, whose hits cost one dict lookup."""

from collections.abc import Callable

_LONGEST_WORD = 48


class WordMemo[Word: (str, bytes), T](dict[Word, T]):
    """Computes missing words. Threads may share it: a race only repeats a computation."""

    def __init__(self, compute: Callable[[Word], T], capacity: int = 150_000) -> None:
        self._compute: Callable[[Word], T] = compute
        self._capacity = capacity

    def __missing__(self, word: Word) -> T:
        result = self._compute(word)
        if len(word) <= _LONGEST_WORD:
            if len(self) >= self._capacity:
                self.clear()
            self[word] = result
        return result
