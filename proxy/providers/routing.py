"""Which provider a passed-through request is for."""

import asyncio
import re
from urllib.parse import parse_qs, unquote

from proxy.access.credentials import header_keys
from proxy.http import Connection
from proxy.providers.models import LIST_SECONDS
from proxy.providers.registry import Provider, Providers
from proxy.upstream.headers import credential_headers
from proxy.upstream.probes import ask
from proxy.wire.body import decompress, parse_object
from proxy.wire.content import string

_MODEL_PATH = re.compile(r"/models/(.+?)/?")
_RESPONSE_PATH = re.compile(r"(/responses/[^/]+)(/.*)?")
# Other uploads (files, and parts of them) name no model, and may be too big to hold.
_FORMS_WITH_MODEL = ("/audio/", "/images/", "/videos")
_MODEL_FIELD = re.compile(
    rb'\r\ncontent-disposition: ?form-data; ?name="?model"?\r\n(?:[^\r\n]{1,200}\r\n){0,4}\r\n([^\r\n]{1,512})\r\n',
    re.I,
)


async def route(connection: Connection, providers: Providers, path: str, limit: int) -> tuple[Provider, bytes | None]:
    """The provider, and the body if it had to be read to tell. `path` is what follows /v1."""
    if name := connection.header(b"x-context-provider"):
        return providers.named(name), None
    if providers.is_single:
        return providers.default, None
    if match := _MODEL_PATH.fullmatch(path):
        return providers.for_model(unquote(match[1])), None
    model, body = await _model_in_body(connection, path, limit)
    if model := model or parse_qs(connection.query).get("model", [""])[0]:
        return providers.for_model(model[:512]), body
    if (match := _RESPONSE_PATH.fullmatch(path)) and (holder := await _holder(connection, providers, match[1])):
        return holder, body
    return keyed_provider(connection, providers), body


def keyed_provider(connection: Connection, providers: Providers) -> Provider:
    keys = header_keys(connection.scope["headers"])
    return providers.for_key(keys[0]) if keys else providers.default


async def _model_in_body(connection: Connection, path: str, limit: int) -> tuple[str, bytes | None]:
    kind = connection.header(b"content-type").lower()
    is_form = kind.startswith("multipart/form-data") and path.startswith(_FORMS_WITH_MODEL)
    if not connection.has_body or not (is_form or "json" in kind):
        return "", None
    body = await connection.body(limit)

    def read() -> str:
        plain = decompress(body, connection.header(b"content-encoding"), limit)
        if is_form:
            return field[1].decode("utf-8", "replace") if (field := _MODEL_FIELD.search(plain)) else ""
        return string(parse_object(plain).get("model")) if plain else ""

    return await asyncio.to_thread(read), body


async def _holder(connection: Connection, providers: Providers, path: str) -> Provider | None:
    """Asks them all, each with its own key: this holds on any replica, and for responses that we never recorded."""

    async def holds(provider: Provider) -> Provider | None:
        upstream, credentials = provider.upstream, credential_headers(provider.headers(connection.scope["headers"]))
        reply = await ask(upstream, upstream.address.url(path), credentials, LIST_SECONDS)
        is_it = isinstance(reply.document, dict) and reply.document.get("id") == unquote(path.rpartition("/")[2])
        return provider if is_it else None

    questions = [asyncio.create_task(holds(provider)) for provider in providers.all]
    try:
        for answer in asyncio.as_completed(questions):
            if holder := await answer:
                return holder
        return None
    finally:
        for question in questions:
            question.cancel()
        await asyncio.gather(*questions, return_exceptions=True)
