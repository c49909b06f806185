"""A stand-in /v1/embeddings on a real socket, whose vectors a test can foresee or dictate.

embeddings = stopping(Embeddings())
embeddings.alike("puppy", "dog")
proxy = start_proxy(vectors=embeddings.settings())
"""

import base64
import re
import zlib

import numpy as np
from aiohttp import web

from proxy.vectors.language import PROBES
from support.provider import Provider

DIMENSIONS = 256


def direction(name, dimensions=DIMENSIONS):
    """The same unit vector for the same name, nearly at right angles to any other's."""
    vector = np.random.default_rng(zlib.crc32(name.encode())).normal(size=dimensions)
    return vector / np.linalg.norm(vector)


class Embeddings:
    """A text's vector is the sum of its words' directions, so texts are as close as the words that they share.

    `vectors` maps a whole text to its vector, or to other words that stand for it. `images` maps an image's bytes
    likewise. Set `script` to `async (request, body) -> response | None` to fail or to be slow.
    """

    def __init__(self, dimensions=DIMENSIONS):
        self.dimensions, self.vectors, self.images, self.script = dimensions, {}, {}, None
        self.requests, self.headers, self._meanings = [], [], {}
        self._server = Provider()
        self._server.routes["/v1/embeddings"] = self._handle
        self.url = self._server.url

    def settings(self, **changes):
        """The `vectors` settings that use this server. Add `image_format="input"` for one that sees images."""
        chosen = {"backend": "openai", "url": self.url, "model": "stand-in", "multilingual": True, "query_ms": 20_000}
        return chosen | changes

    def alike(self, *words):
        """Makes these words mean the same."""
        self._meanings |= dict.fromkeys(map(str.lower, words), words[0].lower())

    @property
    def texts(self):
        """Every text that was sent, in order, but for those with which the proxy tests a model."""
        inputs = (each for body in self.requests for each in body.get("input", ()))
        return [text for text in inputs if isinstance(text, str) and not text.endswith(PROBES)]

    def vector(self, text):
        given = self.vectors.get(text, text)
        if not isinstance(given, str):
            return np.pad(np.array(given, float), (0, self.dimensions - len(given)))
        words = re.findall(r"\w+", given.lower()) or [given]
        return sum(direction(self._meanings.get(word, word), self.dimensions) for word in words)

    def stop(self):
        self._server.stop()

    def _of_input(self, given):
        if isinstance(given, str):
            return self.vector(given)
        data = base64.b64decode(given["image"] if "image" in given else given["image_url"]["url"].partition(",")[2])
        return self.vector(self.images.get(data, f"image{zlib.crc32(data)}"))

    async def _handle(self, request):
        self.requests.append(body := await request.json())
        self.headers.append(request.headers)
        if self.script and (scripted := await self.script(request, body)) is not None:
            return scripted
        inputs = body["messages"][0]["content"] if "messages" in body else body["input"]
        data = [
            {"object": "embedding", "index": index, "embedding": self._of_input(given).tolist()}
            for index, given in enumerate(inputs)
        ]
        tokens = sum(len(given.split()) if isinstance(given, str) else 1 for given in inputs)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return web.json_response({"object": "list", "data": data, "model": body["model"], "usage": usage})
