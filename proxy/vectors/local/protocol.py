"""What the proxy and a model's process say to each other, as pickles over the child's standard streams."""

import contextlib
import pickle
import threading
from collections.abc import Iterator
from typing import IO, Any, Literal, NamedTuple


class Spec(NamedTuple):
    kind: Literal["onnx", "sentence-transformers", "cross-encoder"]
    source: str  # a name on Hugging Face, or a folder
    may_download: bool
    threads: int


class Call(NamedTuple):
    number: int
    method: str
    arguments: tuple[Any, ...]
    is_urgent: bool


class Answer(NamedTuple):
    number: int | None  # none for a line of progress
    value: Any  # or the exception to raise


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing, self._lock = incoming, outgoing, threading.Lock()

    def send(self, message: Call | Answer) -> None:
        """If the other side has gone, `received` ends, which is where that is dealt with."""
        with self._lock, contextlib.suppress(OSError, ValueError):
            self._outgoing.write(pickle.dumps(message))
            self._outgoing.flush()

    def received(self) -> Iterator[Any]:
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                yield pickle.load(self._incoming)
