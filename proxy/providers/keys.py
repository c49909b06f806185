"""Which provider a caller's own key is meant for. Each key has at most one."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from proxy.access.credentials import bare, header_keys
from proxy.settings.team import AccessSettings, ProviderSettings
from proxy.upstream.headers import SECRET_NAME, Headers


class KeyHomes:
    def __init__(self, providers: Sequence[ProviderSettings], access: AccessSettings) -> None:
        self._ours = frozenset(access.names_by_key)
        patterns = [(pattern, provider) for provider in providers for pattern in provider.caller_keys]
        self._patterns = [entry for entry in patterns if entry[0] != "*"]
        takers = [provider for provider in providers if "*" in provider.caller_keys]
        if len(takers) > 1:
            raise ValueError(
                f"{takers[0].url} and {takers[1].url} would both be sent any caller's key. Give one of them a key of "
                'its own, or caller_keys that tell its keys apart, such as "sk-or-*".'
            )
        self._taker = takers[0] if takers else None
        self._is_simple = not self._ours and not self._patterns

    def of_key(self, key: str) -> ProviderSettings | None:
        if key in self._ours:
            return None
        return next((provider for pattern, provider in self._patterns if fnmatchcase(key, pattern)), self._taker)

    def for_provider(self, headers: Headers, provider: ProviderSettings) -> Headers:
        """The headers, less any credentials that are not this provider's."""
        if self._is_simple and provider is self._taker:
            return headers
        keys = set(header_keys(headers)) or {""}
        own = {key for key in keys if self.of_key(key) is provider}
        headers = [header for header in headers if bare(header[1]) not in self._ours]
        if own == keys:
            return headers
        return [(name, value) for name, value in headers if not SECRET_NAME.search(name) or bare(value) in own]
