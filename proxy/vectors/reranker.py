"""A cross-encoder that reads the question with each of the best passages, for as long as its budget lasts."""

import time
from collections.abc import Sequence
from pathlib import Path

from proxy.settings.vectors import VectorSettings
from proxy.vectors.backend import Progress
from proxy.vectors.embedder import readable
from proxy.vectors.language import is_english
from proxy.vectors.local.backend import require_extra
from proxy.vectors.local.process import ModelProcess
from proxy.vectors.local.protocol import Spec
from proxy.vectors.standby import Standby

_QUESTION_CHARACTERS = 400
# The model aims to finish early, since an answer that comes late is lost whole.
_AIM = 0.85


class Reranker:
    def __init__(self, settings: VectorSettings, name: str) -> None:
        require_extra("vectors.reranker")
        folder = Path(name).expanduser()
        self._settings, self.name = settings, str(folder.absolute()) if folder.is_dir() else name
        self._process = ModelProcess(Spec("cross-encoder", self.name, settings.download, settings.threads))
        self.standby = Standby(f"The reranker {self.name}", self._open)

    def scores(self, question: str, texts: Sequence[str]) -> list[float]:
        if not texts or not (self._settings.reranker_multilingual or is_english(question)):
            return []
        seconds = self._settings.rerank_ms / 1000
        deadline = time.time() + _AIM * seconds
        return self.standby.within(seconds, lambda: self._ask(question, texts, deadline)) or []

    def close(self) -> None:
        self.standby.close()
        self._process.close()

    def _ask(self, question: str, texts: Sequence[str], deadline: float) -> list[float]:
        arguments = readable(question[:_QUESTION_CHARACTERS]), list(map(readable, texts)), deadline
        return list(self._process.call("scores", *arguments, is_urgent=True))

    def _open(self, progress: Progress) -> None:
        self._process.run("load", progress)
        self._ask("Is the first call slow?", ["It is."], float("inf"))
