"""Embeddings and reranking."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from proxy.settings.secret import Key
from proxy.settings.section import Count, Section, Url


def _existing_folder(path: Path) -> Path:
    path = path.expanduser().absolute()
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder")
    return path


Name = Annotated[str, Field(min_length=1)]
_REMOTE_ONLY = ("url", "key", "dimensions", "image_format")


class VectorSettings(Section):
    """Search by meaning, beside search by keyword."""

    enabled: bool = True
    """With false, no model is downloaded or run, and search goes by keywords alone."""
    backend: Literal["onnx", "sentence-transformers", "openai"] = "onnx"
    """What computes vectors: "onnx", "sentence-transformers" (an extra), or "openai" for any /v1/embeddings."""
    model: Name | None = None
    """A name on Hugging Face, or at `url`. The local back ends default to all-MiniLM-L6-v2."""
    folder: Annotated[Path, AfterValidator(_existing_folder)] | None = None
    """A folder that holds the model, to use instead of a name."""
    download: bool = True
    """With false, nothing is fetched: a model must be in a folder or in the Hugging Face cache."""
    url: Url | None = None
    """The base URL for the "openai" back end. Conversation text is sent there."""
    key: Key | None = None
    """The key for `url`. A caller's key never goes there."""
    dimensions: Count | None = None
    """Asks `url` for shorter vectors, if its model offers them."""
    image_format: Literal["input", "messages"] | None = None
    """How `url` takes an image, if it does: "input" as Jina does, or "messages" as vLLM does."""
    query_prefix: str = ""
    """Goes before each question, for a model that needs it, such as "query:" for E5."""
    passage_prefix: str = ""
    """Goes before each stored text, such as "passage:" for E5."""
    multilingual: bool | None = None
    """Whether the model reads languages other than English. Unless this is set, a few translations test it."""
    query_ms: Count = 200
    """How long a request may wait for its question's vector before it goes on by keywords."""
    threads: Count = 1
    """CPU threads for a local model."""
    cache_mb: Count = 64
    """Memory for vectors. The rest are read from the database."""
    queue_mb: Count = 32
    """How much text may wait to be embedded. More is taken up on a later turn."""
    reranker: Name | None = None
    """A cross-encoder's name or folder, such as "cross-encoder/ms-marco-MiniLM-L6-v2". Needs the extra."""
    rerank_ms: Count = 300
    """How long a request may wait for the reranker, which scores as many passages as it can in that time."""
    reranker_multilingual: bool = False
    """Whether the reranker reads languages other than English."""

    @model_validator(mode="after")
    def _fits_backend(self) -> Self:
        if self.backend != "openai":
            if stray := [name for name in _REMOTE_ONLY if getattr(self, name) is not None]:
                raise ValueError(f'vectors.{stray[0]} needs vectors.backend = "openai"')
        elif not (self.url and self.model):
            raise ValueError('vectors.backend = "openai" needs vectors.url and vectors.model')
        if self.folder and self.model:
            raise ValueError("set vectors.model or vectors.folder, not both")
        return self
