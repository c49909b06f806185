"""The onnx and sentence-transformers back ends, as the proxy sees them."""

from collections.abc import Sequence
from importlib.util import find_spec

from proxy.settings.vectors import VectorSettings
from proxy.vectors.backend import Embeddings, Progress
from proxy.vectors.local.files import is_cached
from proxy.vectors.local.process import ModelProcess
from proxy.vectors.local.protocol import Spec

_DEFAULT_MODELS = {"onnx": "Xenova/all-MiniLM-L6-v2", "sentence-transformers": "sentence-transformers/all-MiniLM-L6-v2"}


def require_extra(setting: str) -> None:
    if not find_spec("sentence_transformers"):
        raise ValueError(
            f"{setting} needs the sentence-transformers extra. In contextfold's folder, run: "
            "uv sync --extra sentence-transformers"
        )


class LocalBackend:
    batch_size = 16
    sees_images = False

    def __init__(self, settings: VectorSettings) -> None:
        assert settings.backend != "openai"
        if settings.enabled and settings.backend == "sentence-transformers":
            require_extra('vectors.backend = "sentence-transformers"')
        self.name = str(settings.folder or settings.model or _DEFAULT_MODELS[settings.backend])
        self._process = ModelProcess(Spec(settings.backend, self.name, settings.download, settings.threads))

    def fetch(self, progress: Progress) -> None:
        """Gets an ONNX model's files, and leaves nothing in memory."""
        if not is_cached(self.name):
            self._process.run("fetch", progress)
            self._process.stop()

    def open(self, progress: Progress) -> None:
        self.sees_images = self._process.run("load", progress)

    def texts(self, texts: Sequence[str], *, is_query: bool) -> Embeddings:
        return Embeddings(self._process.call("texts", texts, is_query, is_urgent=is_query))

    def image(self, data_url: str) -> Embeddings:
        return Embeddings(self._process.call("image", data_url, is_urgent=False))

    def close(self) -> None:
        self._process.close()
