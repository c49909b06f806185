"""Forgetting, for in-memory caches."""

from collections.abc import Callable, MutableMapping
from typing import Any


def drop[Key](cache: MutableMapping[Key, Any], matches: Callable[[Key], bool]) -> None:
    for key in filter(matches, list(cache)):
        cache.pop(key, None)
