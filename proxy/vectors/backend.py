"""What every back end offers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Progress = Callable[[str], None]


class Unavailable(Exception):
    """The model cannot be used for now. The message is shown in /health, so it quotes no text and no key."""


class Refused(Unavailable):
    """The model may be well, and this input at fault."""


class Embeddings(NamedTuple):
    rows: Matrix  # one for each input, of any length
    billed_tokens: int = 0


class Backend(Protocol):
    """Every call may block, and may come from any thread."""

    name: str  # for people
    batch_size: int
    sees_images: bool  # may be known only after `open`

    def open(self, progress: Progress) -> None: ...

    def texts(self, texts: Sequence[str], *, is_query: bool) -> Embeddings:
        """A query does not wait behind other work."""

    def image(self, data_url: str) -> Embeddings: ...

    def close(self) -> None: ...
