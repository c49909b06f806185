"""Parses a long history only from where an earlier request's ended, so that a turn pays for its new text."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from json.decoder import WHITESPACE, JSONObject  # type: ignore[attr-defined]
from typing import Any

from cachetools import LRUCache

from proxy.conversation.history import Conversation
from proxy.wire.body import Json, parse_object

_LEAST_CHARS = 16_384
# Histories are looked up by their opening. An agent's conversations all open alike, so several are kept for each.
_OPENING_CHARS, _ALIKE = 256, 8
# Bytes held for the text, its parsed form and its items.
_CHAR_BYTES, _ENTRY_BYTES = 4, 1500

_value_at = json.JSONDecoder().raw_decode


@dataclass(eq=False)
class History:
    text: str  # its JSON, up to the end of its last entry
    entries: list[Any]
    read: dict[bytes, Conversation] = field(default_factory=dict)  # of its first entries, by how they were counted

    @property
    def size(self) -> int:
        return _CHAR_BYTES * len(self.text) + _ENTRY_BYTES * len(self.entries)


class Histories:
    """Kept by owner, so that timing tells nobody what another has sent. Entries are shared, and so never changed."""

    def __init__(self, cache_bytes: int) -> None:
        self._recent = LRUCache[tuple[str, str], list[History]](cache_bytes, _size_of)
        self._lock = threading.Lock()

    def parse(self, data: bytes, history_field: str, owner_of: Callable[[], str]) -> tuple[Json, History | None]:
        """The body as `parse_object` gives it, and its history if that is long."""
        if len(data) < _LEAST_CHARS:
            return parse_object(data), None
        owner = owner_of()
        lists: list[tuple[History, History | None]] = []

        def value_at(text: str, start: int) -> tuple[Any, int]:
            with self._lock:
                alike = self._recent.get((owner, text[start : start + _OPENING_CHARS]), ())
            earlier = next((known for known in alike if text.startswith(known.text, start)), None)
            value, end = _continued(earlier, text, start) if earlier else _value_at(text, start)
            if isinstance(value, list) and value and isinstance(value[-1], dict) and end - start >= _LEAST_CHARS:
                read = dict(earlier.read) if earlier else {}
                lists.append((History(text[start : text.rindex("}", start, end) + 1], value, read), earlier))
            return value, end

        body = parse_object(data, lambda text, start: JSONObject((text, start + 1), True, value_at, None, None))
        for history, earlier in lists:
            if history.entries is body.get(history_field):
                self._keep(owner, history, earlier)
                return body, history
        return body, None

    def clear(self) -> None:
        with self._lock:
            self._recent.clear()

    def _keep(self, owner: str, history: History, earlier: History | None) -> None:
        key = owner, history.text[:_OPENING_CHARS]
        with self._lock:
            alike = [history, *(known for known in self._recent.pop(key, ()) if known is not earlier)][:_ALIKE]
            while _size_of(alike) > self._recent.maxsize:
                alike.pop()
            if alike:
                self._recent[key] = alike


def _continued(earlier: History, text: str, start: int) -> tuple[list[Any], int]:
    entries, end = list(earlier.entries), start + len(earlier.text)
    while text.startswith(",", end := _after_space(text, end)):
        entry, end = _value_at(text, _after_space(text, end + 1))
        entries.append(entry)
    if not text.startswith("]", end):
        raise json.JSONDecodeError("Expecting ',' delimiter", text, end)
    return entries, end + 1


def _after_space(text: str, start: int) -> int:
    return int(WHITESPACE.match(text, start).end())


def _size_of(alike: list[History]) -> int:
    return sum(history.size for history in alike)
