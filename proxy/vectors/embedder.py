"""A back end made safe to use: checked when it opens, given only what it can take, and never trusted blindly."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from proxy.settings.vectors import VectorSettings
from proxy.store.vectors import Vector, is_same_model
from proxy.vectors.backend import Backend, Embeddings, Matrix, Progress, Refused, Unavailable
from proxy.vectors.language import PROBES, matches_translations
from proxy.vectors.local.backend import LocalBackend
from proxy.vectors.remote import RemoteBackend
from proxy.vectors.standby import Standby

_MAX_CHARACTERS = 2000
# A text that the model refuses is tried again at these lengths, which fit 512 and 128 tokens in most scripts.
_SHORTER = (400, 100)


class Computed(NamedTuple):
    vectors: list[Vector | None]  # none for an input that the model refuses
    billed_tokens: int = 0


def readable(text: str) -> str:
    """Cut to what a model reads, and without lone surrogates, which no tokenizer takes."""
    return text[:_MAX_CHARACTERS].encode(errors="replace").decode()


class Embedder:
    def __init__(self, settings: VectorSettings, adopt: Callable[[Vector], None]) -> None:
        self._settings, self._adopt = settings, adopt
        self.backend: Backend = RemoteBackend(settings) if settings.backend == "openai" else LocalBackend(settings)
        self.standby = Standby(f"The embedder {self.backend.name}", self._open)
        options = (settings.dimensions, settings.passage_prefix)
        self.identity = " ".join(map(str, filter(None, (settings.backend, self.backend.name, *options))))
        is_default = not (settings.model or settings.folder)
        self.is_multilingual = False if is_default and settings.multilingual is None else settings.multilingual
        self._fingerprint: Vector | None = None

    @property
    def is_checked(self) -> bool:
        """Whether the stored vectors are known to be this model's."""
        return self._fingerprint is not None

    def start(self) -> None:
        if isinstance(self.backend, LocalBackend) and self._settings.backend == "onnx":
            self.standby.prepare(self.backend.fetch)
        else:
            # Whoever chose another back end learns at once whether it works, and we learn whether it sees images.
            self.standby.wake()

    def query(self, text: str) -> Vector:
        return self._checked(self._ask([text], is_query=True)).ravel()

    def texts(self, texts: Sequence[str]) -> Computed | None:
        """None if the model is unavailable."""
        return self._computed(lambda: self._each_if_refused(texts))

    def image(self, data_url: str) -> Computed | None:
        return self._computed(lambda: self._first_accepted([lambda: self.backend.image(data_url)]))

    def close(self) -> None:
        self.standby.close()
        self.backend.close()

    def _open(self, progress: Progress) -> None:
        self.backend.open(progress)
        probes = PROBES if self.is_multilingual is None else PROBES[:1]
        rows = _normalised(self.backend.texts(probes, is_query=True).rows)
        if self._fingerprint is None:
            self._adopt(rows[0])
        elif not is_same_model(self._fingerprint, rows[0]):
            raise Unavailable("another model now answers under this name, so restart contextfold to use it")
        if self.is_multilingual is None:
            self.is_multilingual = matches_translations(rows)
        self._fingerprint = rows[0]

    def _computed(self, compute: Callable[[], Computed]) -> Computed | None:
        if not self.standby.wait():
            return None
        try:
            computed = compute()
        except Unavailable as error:
            self.standby.failed(error)
            return None
        self.standby.succeeded()
        return computed

    def _each_if_refused(self, texts: Sequence[str]) -> Computed:
        try:
            answer = self._ask(texts)
            return Computed(list(self._checked(answer)), answer.billed_tokens)
        except Refused:
            # If it refuses this too, the fault is not in the texts.
            self._ask(PROBES[:1])
        singles = [self._shortened_if_refused(text) for text in texts]
        return Computed([one.vectors[0] for one in singles], sum(one.billed_tokens for one in singles))

    def _shortened_if_refused(self, text: str) -> Computed:
        cuts = dict.fromkeys((text, *(text[:length] for length in _SHORTER)))
        return self._first_accepted([partial(self._ask, [cut]) for cut in cuts])

    def _first_accepted(self, tries: Sequence[Callable[[], Embeddings]]) -> Computed:
        for ask in tries:
            try:
                answer = ask()
                return Computed(list(self._checked(answer)), answer.billed_tokens)
            except Refused:
                continue
        return Computed([None])

    def _ask(self, texts: Sequence[str], *, is_query: bool = False) -> Embeddings:
        prefix = self._settings.query_prefix if is_query else self._settings.passage_prefix
        return self.backend.texts([f"{prefix} {readable(text)}".strip() for text in texts], is_query=is_query)

    def _checked(self, answer: Embeddings) -> Matrix:
        if self._fingerprint is None or answer.rows.shape[1] != len(self._fingerprint):
            raise Unavailable("the length of its vectors changed")
        return _normalised(answer.rows)


def _normalised(rows: Matrix) -> Matrix:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise Refused("it gave a vector that is zero or not a number")
    return np.asarray(rows / lengths, np.float32)
