"""Whether a model sees images, as far as its upstream says or has shown."""

from time import monotonic
from urllib.parse import urlencode

from cachetools import LRUCache, TTLCache

from proxy.exchange.exchange import Exchange
from proxy.http import JSON_TYPE
from proxy.upstream.headers import credential_headers
from proxy.upstream.listings import LLAMA_CPP, LM_STUDIO, OLLAMA
from proxy.upstream.probes import ASK_SECONDS, Reply, ask, list_models
from proxy.wire.body import serialise

_MODELS = 4096
# People restart their own servers with other models.
_LOCAL_SECONDS, _HOSTED_SECONDS, _UNSURE_SECONDS = 30, 3600, 5
# Ollama drops an image without an error, so its answer is worth a longer wait.
_OLLAMA_SECONDS = 20


class Sight:
    """Lives on the event loop. It is kept by tenant, since no caller may teach us about another's models."""

    def __init__(self, learned_seconds: float) -> None:
        self._refused: TTLCache[tuple[str, ...], bool] = TTLCache(_MODELS, learned_seconds)
        self._said = LRUCache[tuple[str, ...], tuple[bool, float]](_MODELS)

    async def is_text_only(self, exchange: Exchange) -> bool:
        if (key := _key(exchange)) in self._refused:
            return True
        is_text_only, expires = self._said.get(key, (False, 0.0))
        if monotonic() >= expires:
            seconds = _LOCAL_SECONDS if exchange.provider.upstream.address.is_local else _HOSTED_SECONDS
            reply = await _ask_about_model(exchange)
            if reply.failed:
                seconds = _UNSURE_SECONDS if exchange.provider.discovery.server else seconds
            else:
                is_text_only = _says_text_only(_entry_for(exchange.request.model, reply.document))
            self._said[key] = is_text_only, monotonic() + seconds
        return is_text_only

    def learn_text_only(self, exchange: Exchange) -> None:
        self._refused[_key(exchange)] = True


def _key(exchange: Exchange) -> tuple[str, ...]:
    return exchange.caller.tenant, str(exchange.provider.upstream.address), exchange.request.model


async def _ask_about_model(exchange: Exchange) -> Reply:
    upstream, server, model = exchange.provider.upstream, exchange.provider.discovery.server, exchange.request.model
    address, headers, body = upstream.address, credential_headers(exchange.headers), b""
    if server == OLLAMA:
        url, body = address.native_url("/api/show"), serialise({"model": model})
        headers = [*headers, JSON_TYPE]
    elif server == LLAMA_CPP:
        url = address.native_url("/props", urlencode({"model": model, "autoload": "false"}, errors="replace"))
    elif server == LM_STUDIO:
        url = address.native_url("/api/v1/models")
    else:
        return await list_models(upstream, headers, ASK_SECONDS)
    return await ask(upstream, url, headers, _OLLAMA_SECONDS if server == OLLAMA else ASK_SECONDS, body)


def _entry_for(model: str, document: object) -> object:
    match document:
        case {"data": list(listed)} | {"models": list(listed)} | list(listed):
            return next((e for e in listed if isinstance(e, dict) and model in (e.get("id"), e.get("key"))), None)
    return document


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
