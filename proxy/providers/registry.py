"""The configured upstreams."""

from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise

from proxy.access.credentials import query_key
from proxy.errors import ProxyError, bad_request
from proxy.providers.keys import KeyHomes
from proxy.settings.schema import Settings
from proxy.settings.team import ProviderSettings
from proxy.upstream.account import Account
from proxy.upstream.client import Upstream
from proxy.upstream.discovery import Discovery
from proxy.upstream.headers import Headers, request_headers


class Provider:
    def __init__(self, own: ProviderSettings, homes: KeyHomes, settings: Settings) -> None:
        self.settings, self._homes = own, homes
        self.name = own.name or own.url.origin.partition("://")[2]
        fixed = [(name.encode(), value.get_secret_value().encode()) for name, value in own.headers.items()]
        key = [own.url.key_header(own.key.get_secret_value())] if own.key else []
        account = Account(key, fixed, self._query, bool(settings.access.names_by_key))
        waits = settings.timeouts
        self.upstream = Upstream(own.url, connect_timeout=waits.connect, read_timeout=waits.read, account=account)
        self.discovery = Discovery(self.upstream)

    def headers(self, received: Headers) -> Headers:
        """The client's headers as they go to this upstream, which adds its own key."""
        return self._homes.for_provider(request_headers(received), self.settings)

    def serves(self, model: str) -> bool:
        return any(fnmatchcase(model.lower(), pattern.lower()) for pattern in self.settings.models)

    def _query(self, query: str) -> str:
        pairs = ((pair, query_key(pair)) for pair in query.split("&"))
        return "&".join(pair for pair, key in pairs if not key or self._homes.of_key(key) is self.settings)


class Providers:
    def __init__(self, settings: Settings) -> None:
        listed = configured(settings)
        if not listed:
            raise ValueError("no upstream. Give the provider's URL with --upstream, or as CONTEXTFOLD_UPSTREAM.")
        _check_reachable(listed)
        self._homes = KeyHomes(listed, settings.access)
        self.all = [Provider(own, self._homes, settings) for own in listed]
        # For requests that name no model.
        self.default = self.all[-1] if "*" in listed[-1].models else self.all[0]
        self.is_single = len(listed) == 1 and "*" in listed[0].models
        self.serving = lru_cache(1024)(self._serving)

    def for_model(self, model: str) -> Provider:
        if provider := (self.serving(model) if model else self.default):
            return provider
        message = (
            f"No provider serves the model {model[:100]!r}. Add it to the models of one of contextfold's providers."
        )
        raise ProxyError(404, "model_not_found", message, "model")

    def for_key(self, key: str) -> Provider:
        """The provider that a caller's own key is meant for, else the default."""
        home = self._homes.of_key(key)
        return next((provider for provider in self.all if provider.settings is home), self.default)

    def named(self, name: str) -> Provider:
        if provider := next((provider for provider in self.all if provider.name == name.lower()), None):
            return provider
        raise bad_request(f"X-Context-Provider must be one of: {', '.join(provider.name for provider in self.all)}.")

    async def aclose(self) -> None:
        for provider in self.all:
            await provider.discovery.aclose()
            await provider.upstream.aclose()

    def _serving(self, model: str) -> Provider | None:
        return next((provider for provider in self.all if provider.serves(model)), None)


def configured(settings: Settings) -> list[ProviderSettings]:
    """In the order in which they are tried, so `upstream` is last."""
    key = settings.access.upstream_key
    if not settings.upstream:
        if key:
            raise ValueError("access.upstream_key is set, but upstream is not. Each of providers has its own key.")
        return list(settings.providers)
    is_taken = any("*" in provider.caller_keys for provider in settings.providers)
    last = ProviderSettings(url=settings.upstream, key=key, caller_keys=() if key or is_taken else ("*",))
    return [*settings.providers, last]


def _check_reachable(listed: list[ProviderSettings]) -> None:
    for provider, following in pairwise(listed):
        if "*" in provider.models:
            raise ValueError(
                f"the provider {provider.url} takes every model, so {following.url} would get none. "
                'Give it patterns, such as models = ["gpt-*"].'
            )
