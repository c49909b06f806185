"""Whether a model sees images, as far as its upstream says or has shown."""

import asyncio
from urllib.parse import urlencode

from cachetools import TTLCache

from proxy.exchange.exchange import Exchange
from proxy.upstream.headers import credential_headers
from proxy.upstream.listings import LLAMA_CPP, LM_STUDIO, OLLAMA
from proxy.upstream.probes import ASK_SECONDS, ask
from proxy.wire.body import serialise

_MODELS = 4096
# People restart their own servers with other models.
_LOCAL_SECONDS, _HOSTED_SECONDS = 60, 3600


class Sight:
    """Lives on the event loop. It is kept by tenant, since no caller may teach us about another's models."""

    def __init__(self, learned_seconds: float) -> None:
        self._refused: TTLCache[tuple[str, ...], bool] = TTLCache(_MODELS, learned_seconds)
        self._local: TTLCache[tuple[str, ...], asyncio.Task[bool]] = TTLCache(_MODELS, _LOCAL_SECONDS)
        self._hosted: TTLCache[tuple[str, ...], asyncio.Task[bool]] = TTLCache(_MODELS, _HOSTED_SECONDS)

    async def is_text_only(self, exchange: Exchange) -> bool:
        key = _key(exchange)
        answers = self._local if exchange.provider.upstream.address.is_local else self._hosted
        if key in self._refused:
            return True
        if (answer := answers.get(key)) is None:
            answer = answers[key] = asyncio.create_task(_is_listed_as_text_only(exchange))
        # Shielded, because other requests share the answer.
        return await asyncio.shield(answer)

    def learn_text_only(self, exchange: Exchange) -> None:
        self._refused[_key(exchange)] = True


def _key(exchange: Exchange) -> tuple[str, ...]:
    return exchange.caller.tenant, str(exchange.provider.upstream.address), exchange.request.model


async def _is_listed_as_text_only(exchange: Exchange) -> bool:
    upstream, server, model = exchange.provider.upstream, exchange.provider.discovery.server, exchange.request.model
    address, headers, body = upstream.address, credential_headers(exchange.headers), b""
    if server == OLLAMA:
        url, body = address.native_url("/api/show"), serialise({"model": model})
        headers = [*headers, (b"content-type", b"application/json")]
    elif server == LLAMA_CPP:
        url = address.native_url("/props", urlencode({"model": model, "autoload": "false"}, errors="replace"))
    else:
        url = address.native_url("/api/v1/models") if server == LM_STUDIO else address.url("/models", "")
    document = (await ask(upstream, url, headers, ASK_SECONDS, body)).document
    match document:
        case {"data": list(listed)} | {"models": list(listed)} | list(listed):
            named = (e for e in listed if isinstance(e, dict) and model in (e.get("id"), e.get("key")))
            document = next(named, None)
    return _says_text_only(document)


def _says_text_only(entry: object) -> bool:
    match entry:
        case {"modalities": {"vision": bool(sees)}}:  # llama.cpp
            return not sees
        case {"capabilities": {"vision": bool(sees)} | {"supports": {"vision": bool(sees)}}}:  # LM Studio, Mistral
            return not sees
        case {"architecture": {"input_modalities": list(kinds)}}:  # OpenRouter
            return "text" in kinds and "image" not in kinds
        case {"capabilities": list(abilities), "model_info": _}:  # Ollama
            return "vision" not in abilities
    return False
