"""Asks the provider whether it takes a caller's key, for writes that come with no chat to prove it."""

from cachetools import TTLCache

from proxy.access.identity import Identities
from proxy.errors import ProxyError
from proxy.http import JSON_TYPE, Connection
from proxy.providers.models import LIST_SECONDS
from proxy.providers.registry import Providers
from proxy.providers.routing import keyed_provider
from proxy.upstream.client import Upstream
from proxy.upstream.headers import Headers, credential_headers
from proxy.upstream.probes import Reply, ask, list_models

_REFUSED = (401, 403)


class Admission:
    def __init__(self, providers: Providers, identities: Identities) -> None:
        self._providers, self._identities = providers, identities
        self._admitted: TTLCache[tuple[str, bool], bool] = TTLCache(4096, 600)

    async def check(self, connection: Connection) -> None:
        caller, is_local = self._identities.viewer(connection), self._identities.is_local(connection)
        if caller.has_client_key or (caller.tenant, is_local) in self._admitted:
            return
        provider = keyed_provider(connection, self._providers)
        upstream, credentials = provider.upstream, credential_headers(provider.headers(connection.scope["headers"]))
        reply = await list_models(upstream, credentials, LIST_SECONDS, connection.query)
        # Gemini answers a wrong key with 400.
        is_refused = reply.status in (400, *_REFUSED)
        if reply.status == 403:
            # A restricted key may chat without the right to list models.
            reply = await _send_empty_request(upstream, credentials, connection.query)
            is_refused = reply.status not in (400, 422)
        elif not is_local and not is_refused and not reply.failed:
            # OpenRouter and llama.cpp list their models for anyone.
            empty = await _send_empty_request(upstream, credentials, connection.query)
            is_refused, reply = empty.status in _REFUSED, reply if empty.status else empty
        if is_refused:
            raise ProxyError(401, "invalid_api_key", f"{provider.name} does not take this key, so nothing was stored.")
        # On this machine, memories can be edited while the provider is down.
        if reply.failed and not is_local:
            raise ProxyError(
                502, "upstream_failed", f"{provider.name} could not check this key, so nothing was stored."
            )
        self._admitted[caller.tenant, is_local] = True


async def _send_empty_request(upstream: Upstream, credentials: Headers, query: str) -> Reply:
    """It is free, and needs the key."""
    url = upstream.address.url("/chat/completions", upstream.account.clean_query(query))
    return await ask(upstream, url, [*credentials, JSON_TYPE], LIST_SECONDS, b"{}")
