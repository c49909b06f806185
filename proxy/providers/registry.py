"""The configured upstreams."""

from dataclasses import dataclass

from proxy.access.identity import Caller
from proxy.settings.schema import Settings
from proxy.upstream.client import Upstream
from proxy.upstream.discovery import Discovery
from proxy.upstream.headers import Headers, request_headers


@dataclass(frozen=True, eq=False)
class Provider:
    upstream: Upstream
    discovery: Discovery

    def headers(self, received: Headers, caller: Caller) -> Headers:
        """The client's headers as they go to this upstream."""
        return request_headers(received)


class Providers:
    def __init__(self, settings: Settings) -> None:
        if not settings.upstream:
            raise ValueError("no upstream. Give the provider's URL with --upstream, or as CONTEXTFOLD_UPSTREAM.")
        timeouts = settings.timeouts
        upstream = Upstream(settings.upstream, connect_timeout=timeouts.connect, read_timeout=timeouts.read)
        self.all = [Provider(upstream, Discovery(upstream))]

    def for_model(self, model: str) -> Provider:
        return self.all[0]

    async def aclose(self) -> None:
        for provider in self.all:
            await provider.discovery.aclose()
            await provider.upstream.aclose()
