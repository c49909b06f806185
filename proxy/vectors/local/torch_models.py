"""Encoders and cross-encoders on sentence-transformers."""

import base64
import io
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import sentence_transformers
import torch
import transformers  # type: ignore[import-not-found, unused-ignore]
from huggingface_hub.utils.tqdm import enable_progress_bars
from PIL import Image, ImageOps

from proxy.vectors.backend import Matrix, Progress
from proxy.vectors.local.files import local_first
from proxy.vectors.local.protocol import Spec

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_PAIRS_AT_ONCE = 2


def _load(kind: Any, spec: Spec, progress: Progress) -> Any:
    torch.set_num_threads(spec.threads)
    # A download is worth a progress bar, and reading weights is not.
    transformers.logging.disable_progress_bar()
    enable_progress_bars()
    return local_first(spec, progress, lambda is_local: kind(spec.source, local_files_only=is_local))


class SentenceModel:
    def __init__(self, spec: Spec, progress: Progress) -> None:
        self._model = _load(sentence_transformers.SentenceTransformer, spec, progress)
        self.sees_images = "image" in self._model.modalities
        # SigLIP reads a text's last position, and was trained with every text padded to its full length.
        config = getattr(self._model.transformers_model, "config", None)
        is_siglip = getattr(config, "model_type", "").startswith("siglip")
        self._processing = {"text": {"padding": "max_length", "max_length": 64}} if is_siglip else None

    def texts(self, texts: Sequence[str], is_query: bool) -> Matrix:
        encode = self._model.encode_query if is_query else self._model.encode_document
        # A bare string that looks like an image's URL or path would be fetched.
        inputs = [{"text": text} for text in texts]
        return np.asarray(encode(inputs, show_progress_bar=False, processing_kwargs=self._processing), np.float32)

    def image(self, data_url: str) -> Matrix:
        picture = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])), formats=_IMAGE_FORMATS)
        upright = ImageOps.exif_transpose(picture).convert("RGB")
        return np.asarray(self._model.encode([upright], show_progress_bar=False), np.float32)


class CrossEncoderModel:
    sees_images = False

    def __init__(self, spec: Spec, progress: Progress) -> None:
        self._model = _load(sentence_transformers.CrossEncoder, spec, progress)

    def scores(self, question: str, texts: Sequence[str], deadline: float) -> list[float]:
        """Stops when one more batch like the slowest so far would end after `deadline`."""
        scores: list[float] = []
        slowest = 0.0
        while len(scores) < len(texts) and (began := time.time()) + slowest < deadline:
            pairs = [(question, text) for text in texts[len(scores) : len(scores) + _PAIRS_AT_ONCE]]
            scores += self._model.predict(pairs, activation_fn=torch.sigmoid, show_progress_bar=False).tolist()
            slowest = max(slowest, time.time() - began)
        return scores
