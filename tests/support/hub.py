"""A tiny ONNX encoder that looks each word up in a table, and a stand-in Hugging Face that serves it."""

import asyncio
import hashlib
import threading

import numpy as np
from aiohttp import web
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from support.embeddings import direction
from support.provider import Provider

MEANINGS = {"[UNK]": "unknown", "[CLS]": "start", "dog": "dog", "puppy": "dog", "tax": "tax"}
_FLOAT, _INT64, _DIMENSIONS = 1, 7, 32


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    """Protocol buffers, from pairs of a field's number and its whole number or bytes."""
    return b"".join(
        _varint(tag << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(tag << 3 | 2) + _varint(len(value)) + value
        for tag, value in fields
    )


def write_model(folder):
    table = np.array([direction(meaning, _DIMENSIONS) for meaning in MEANINGS.values()], "<f4")
    weights = _message((1, len(table)), (1, _DIMENSIONS), (2, _FLOAT), (8, b"table"), (9, table.tobytes()))
    node = _message((1, b"table"), (1, b"input_ids"), (2, b"states"), (4, b"Gather"))
    given, made = (
        _message((1, name), (2, _message((1, _message((1, kind))))))
        for name, kind in ((b"input_ids", _INT64), (b"states", _FLOAT))
    )
    graph = _message((1, node), (2, b"lookup"), (5, weights), (11, given), (12, made))
    (folder / "onnx").mkdir(parents=True)
    (folder / "onnx/model_quantized.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 17)))))
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(MEANINGS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(single="[CLS] $A", special_tokens=[("[CLS]", 1)])
    # As in the real file, which pads and cuts every text to one length.
    tokenizer.enable_padding(length=128)
    tokenizer.enable_truncation(128)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


class Hub:
    """Serves a folder as the default model. Clear `flowing` to hold downloads, or set `is_refusing`."""

    def __init__(self, folder):
        self.requests, self.flowing, self.is_refusing = [], threading.Event(), False
        self.flowing.set()
        self._folder, self._server = folder, Provider()
        for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
            self._server.routes[f"/Xenova/all-MiniLM-L6-v2/resolve/main/{name}"] = self._file
        self.url = self._server.url.removesuffix("/v1")

    def stop(self):
        self._server.stop()

    async def _file(self, request):
        self.requests.append(request.method)
        if self.is_refusing:
            return web.Response(status=403)
        while request.method == "GET" and not self.flowing.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        data = (self._folder / request.path.partition("/main/")[2]).read_bytes()
        headers = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "a" * 40}
        return web.Response(body=data, headers=headers)
