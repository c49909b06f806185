"""Keeps calls away from a model that fails, and from a key that is refused or rate-limited."""

from dataclasses import dataclass
from time import monotonic

_FAILURES = 3
LONGEST_SECONDS = 900.0


@dataclass
class Breaker:
    cause: str = ""
    _until: float = 0
    _failures: int = 0

    @property
    def seconds_left(self) -> float:
        return max(self._until - monotonic(), 0)

    def open(self, cause: str, seconds: float) -> None:
        self.cause, self._until = cause, max(self._until, monotonic() + min(seconds, LONGEST_SECONDS))

    def fail(self, cause: str, pause: float) -> None:
        """From the third failure in a row, each opens the breaker for twice as long as the one before."""
        if self.seconds_left:
            return
        self._failures += 1
        if self._failures >= _FAILURES:
            self.open(cause, pause * 2 ** min(self._failures - _FAILURES, 20))

    def succeed(self) -> None:
        self._failures = 0
