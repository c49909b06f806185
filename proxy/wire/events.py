"""Server-sent events, read from a copy of the bytes that are relayed."""

import re

_EVENT_ENDS = (b"\n\n", b"\n\r\n", b"\r\r")
_EVENT = re.compile(rb".*?(?:\n\n|\n\r\n|\r\r\n?)|.+", re.S)
_MAX_EVENT_BYTES = 64 << 20


class Framer:
    """Reads split events anywhere. This hands back whole ones only, without looking inside them."""

    def __init__(self) -> None:
        self.pending = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        if not self.pending and chunk.endswith(_EVENT_ENDS):
            return chunk
        searched = max(len(self.pending) - 2, 0)
        self.pending += chunk
        ends = [at + len(end) for end in _EVENT_ENDS if (at := self.pending.rfind(end, searched)) >= 0]
        cut = len(self.pending) if len(self.pending) > _MAX_EVENT_BYTES else max(ends, default=0)
        whole = bytes(self.pending[:cut])
        del self.pending[:cut]
        return whole


def split_events(block: bytes) -> list[bytes]:
    """Joined again, they are the block."""
    return _EVENT.findall(block)


def data_of(event: bytes) -> bytes:
    # Old llama.cpp names the field `error`.
    fields = (line.partition(b":") for line in event.removeprefix(b"\xef\xbb\xbf").splitlines())
    return b"\n".join(value.removeprefix(b" ") for name, _, value in fields if name in (b"data", b"error"))
