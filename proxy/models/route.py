"""Where a call goes, with which key, and in which API."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from proxy.exchange.exchange import Exchange
from proxy.http import JSON_TYPE
from proxy.settings.address import Address
from proxy.settings.models import ModelChoice
from proxy.upstream.client import Upstream, read_whole
from proxy.upstream.discovery import Discovery
from proxy.upstream.headers import USER_AGENT, Headers, credential_headers
from proxy.upstream.listings import LLAMA_CPP, LM_STUDIO, OLLAMA
from proxy.wire.api import Api
from proxy.wire.body import Json, serialise
from proxy.wire.chat import CHAT

_ONE_SLOT = (LLAMA_CPP, OLLAMA, LM_STUDIO)
_MAX_ANSWER_BYTES = 4 << 20


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    retry_after: float | None


@dataclass(frozen=True, repr=False)
class Route:
    """It holds a key, so it is never stored or shown."""

    upstream: Upstream
    discovery: Discovery
    headers: Headers
    query: str
    api: Api
    limit_field: str

    @cached_property
    def key(self) -> bytes:
        """Stands for the upstream and the key together."""
        return hashlib.sha256(ascii((str(self.upstream.address), sorted(self.headers), self.query)).encode()).digest()

    @property
    def has_one_slot(self) -> bool:
        return self.upstream.address.is_local and self.discovery.server in _ONE_SLOT

    async def post(self, body: Json) -> Answer:
        headers = [*self.headers, USER_AGENT, JSON_TYPE, (b"accept-encoding", b"identity")]
        response = await self.upstream.send("POST", self.api.path, self.query, headers, serialise(body))
        content = await read_whole(response, _MAX_ANSWER_BYTES)
        seconds = response.headers.get("retry-after", "")[:9]
        is_number = seconds.replace(".", "", 1).isdecimal()
        return Answer(response.status_code, content, float(seconds) if is_number else None)


def own_route(exchange: Exchange) -> Route:
    """The request's upstream, key and API. Its other headers describe that request, and stay behind."""
    provider, request = exchange.provider, exchange.request
    headers = credential_headers(exchange.headers)
    # Ollama ignores max_completion_tokens, and would write on without a limit.
    follows_client = provider.discovery.server != OLLAMA
    used = (name for name in request.api.reply_limit_fields if follows_client and request.body.get(name))
    usual = chat_limit_field(provider.upstream.address) if request.api is CHAT else request.api.reply_limit_fields[0]
    return Route(provider.upstream, provider.discovery, headers, exchange.query, request.api, next(used, usual))


def named_route(choice: ModelChoice, upstream: Upstream, discovery: Discovery) -> Route:
    """Nothing of the caller's goes to a provider that the configuration names."""
    headers = [upstream.address.key_header(choice.key.get_secret_value())] if choice.key else []
    return Route(upstream, discovery, headers, "", CHAT, chat_limit_field(upstream.address))


def chat_limit_field(address: Address) -> str:
    return "max_completion_tokens" if address.is_azure or address.within("api.openai.com") else "max_tokens"
