"""A mean-pooled sentence encoder on onnxruntime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers

from proxy.vectors.backend import Matrix

_MAX_TOKENS = 256


class OnnxModel:
    sees_images = False

    def __init__(self, weights: Path, tokenizer: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._tokenizer = _tokenizer(tokenizer)

    def texts(self, texts: Sequence[str], is_query: bool) -> Matrix:
        # One at a time: a batch is no faster, and quantising over it would make a vector depend on its neighbours.
        return np.stack([self._one(text) for text in texts])

    def _one(self, text: str) -> Matrix:
        ids = np.array([self._tokenizer.encode_batch([text])[0].ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        return np.asarray(states.mean(axis=0) if states.ndim == 2 else states, np.float32)


def _tokenizer(path: Path) -> Any:
    """The file's own padding and truncation are replaced. tokenizers 1.0 changed how that is done."""
    library: Any = tokenizers
    tokenizer = library.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding, tokenizer.truncation = library.Padding(), library.Truncation(max_length=_MAX_TOKENS)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer
