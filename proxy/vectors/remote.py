"""Any OpenAI-compatible /v1/embeddings."""

import base64
from collections.abc import Sequence

import httpx
import numpy as np

from proxy.settings.vectors import VectorSettings
from proxy.vectors.backend import Embeddings, Matrix, Progress, Refused, Unavailable
from proxy.wire.body import Json

_TIMEOUT = httpx.Timeout(60, connect=10)
# llama.cpp answers 500 to an input that is too long.
_MAYBE_THE_INPUT = (400, 413, 415, 422, 500)
_HINTS = {401: "check vectors.key", 403: "check vectors.key", 404: "check vectors.url and vectors.model"}


class RemoteBackend:
    batch_size = 32

    def __init__(self, settings: VectorSettings) -> None:
        assert settings.url
        self._settings, self._address = settings, settings.url
        self.name = f"{settings.model} at {settings.url}"
        self.sees_images = settings.image_format is not None
        self._client: httpx.Client | None = None

    def open(self, progress: Progress) -> None:
        headers = {b"authorization": self._address.basic_auth} if self._address.basic_auth else {}
        if key := self._settings.key:
            headers.update([self._address.key_header(key.get_secret_value())])
        if not self._client:
            self._client = httpx.Client(headers=headers, timeout=_TIMEOUT, trust_env=not self._address.is_local)

    def texts(self, texts: Sequence[str], *, is_query: bool) -> Embeddings:
        return self._post({"input": list(texts)}, len(texts))

    def image(self, data_url: str) -> Embeddings:
        if self._settings.image_format == "input":
            return self._post({"input": [{"image": data_url.partition(",")[2]}]}, 1)
        content = [{"type": "image_url", "image_url": {"url": data_url}}]
        return self._post({"messages": [{"role": "user", "content": content}]}, 1)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _post(self, inputs: Json, count: int) -> Embeddings:
        assert self._client
        body = inputs | self._settings.model_dump(include={"model", "dimensions"}, exclude_none=True)
        try:
            response = self._client.post(self._address.url("/embeddings"), json=body)
        except (httpx.HTTPError, RuntimeError) as error:
            raise Unavailable(f"no answer ({type(error).__name__})") from error
        if (status := response.status_code) != 200:
            problem = ": ".join(filter(None, (f"the server answered {status}", _HINTS.get(status))))
            raise Refused(problem) if status in _MAYBE_THE_INPUT else Unavailable(problem)
        try:
            return _read(response.json(), count)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Unavailable("the answer does not hold one embedding for each input") from error


def _read(answer: Json, count: int) -> Embeddings:
    entries = sorted(answer["data"], key=lambda entry: entry.get("index") or 0)
    rows = np.stack([_row(entry["embedding"]) for entry in entries])
    if rows.ndim != 2 or len(rows) != count:
        raise ValueError
    usage = answer.get("usage") or {}
    return Embeddings(rows, int(usage.get("prompt_tokens") or usage.get("total_tokens") or 0))


def _row(embedding: str | list[float]) -> Matrix:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding), "<f4")
    return np.array(embedding, np.float32)
