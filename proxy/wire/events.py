"""Server-sent events, read from a copy of the bytes that are relayed."""

import re
from itertools import pairwise

EVENT_ENDS = (b"\n\n", b"\n\r\n", b"\r\r")
LINE_ENDS = (b"\n", b"\r")
_EVENT_END = re.compile(rb"\n\n|\n\r\n|\r\r\n?")
_MAX_EVENT_BYTES = 64 << 20


class Framer:
    """Reads split events, or lines, anywhere. This hands back whole ones only, without looking inside them.

    One that outgrows the limit is handed back as far as it has come.
    """

    def __init__(self, ends: tuple[bytes, ...] = EVENT_ENDS, limit: int = _MAX_EVENT_BYTES) -> None:
        self._ends, self._limit, self._pending = ends, limit, bytearray()

    def feed(self, chunk: bytes) -> bytes:
        if not self._pending and chunk.endswith(self._ends):
            return chunk
        searched = max(len(self._pending) - 2, 0)
        self._pending += chunk
        ends = [at + len(end) for end in self._ends if (at := self._pending.rfind(end, searched)) >= 0]
        cut = max(ends, default=0)
        return self._take(cut if len(self._pending) - cut <= self._limit else len(self._pending))

    def rest(self) -> bytes:
        """At the end of the stream: what never got its ending."""
        return self._take(len(self._pending))

    def _take(self, count: int) -> bytes:
        taken = bytes(self._pending[:count])
        del self._pending[:count]
        return taken


def split_events(block: bytes) -> list[bytes]:
    """Joined again, they are the block."""
    cuts = (0, *(end.end() for end in _EVENT_END.finditer(block)), len(block))
    return [block[start:end] for start, end in pairwise(cuts) if start < end]


def data_of(event: bytes) -> bytes:
    # Old llama.cpp names the field `error`.
    fields = (line.partition(b":") for line in event.removeprefix(b"\xef\xbb\xbf").splitlines())
    return b"\n".join(value.removeprefix(b" ") for name, _, value in fields if name in (b"data", b"error"))
