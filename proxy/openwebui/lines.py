"""A stream as Open WebUI reads it: each `data:` line by itself."""

from collections.abc import Callable

from proxy.wire.body import Json, serialise
from proxy.wire.reply import parse_reply


def read_line(line: bytes) -> Json:
    """Empty unless the line holds a whole JSON object."""
    # As text: given bytes, the JSON reader would also try UTF-16, which Open WebUI does not.
    return parse_reply(line[5:].decode(errors="replace")) if line.startswith(b"data:") else {}


def with_data(line: bytes, data: Json) -> bytes:
    return b"data: " + serialise(data) + line[len(line.rstrip(b"\r\n")) :]


def as_event(data: Json) -> bytes:
    return b"data: " + serialise(data) + b"\n\n"


def edit_lines(block: bytes, edit: Callable[[bytes], bytes]) -> bytes:
    return b"".join(map(edit, block.splitlines(keepends=True)))
