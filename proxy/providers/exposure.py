"""Refuses to offer the operator's keys to the whole network."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from proxy.access.exposure import is_loopback
from proxy.providers.registry import configured
from proxy.settings.address import Address
from proxy.settings.schema import Settings
from proxy.settings.team import ProviderSettings
from proxy.upstream.headers import SECRET_NAME

_SECRET_IN_QUERY = re.compile(r"(^|&)([^=&]*(key|token|secret)|sig|code)=", re.I)


def check_exposure(settings: Settings) -> None:
    if is_loopback(settings.host) or settings.access.keys:
        return
    providers = configured(settings)
    held = [f"a key for {provider.url}" for provider in providers if _holds_key(provider)]
    # Helper models work only for callers whom a provider has accepted, but these may accept anyone.
    if any(provider.url.is_local or not provider.caller_keys for provider in providers):
        held += _helper_keys(settings)
    if held:
        raise ValueError(
            f"listening on {settings.host} would let anyone who reaches this machine spend {held[0]}. Give each client "
            "a key (access.keys, or CONTEXTFOLD_ACCESS__KEYS__<NAME>), or listen on 127.0.0.1."
        )


def _holds_key(provider: ProviderSettings) -> bool:
    in_headers = any(SECRET_NAME.search(name.encode()) for name in provider.headers)
    return bool(provider.key) or in_headers or _has_key(provider.url)


def _has_key(url: Address) -> bool:
    return bool(url.basic_auth or _SECRET_IN_QUERY.search(url.query))


def _helper_keys(section: BaseModel, prefix: str = "") -> Iterator[str]:
    for name, value in section:
        if isinstance(value, BaseModel):
            yield from _helper_keys(value, f"{prefix}{name}.")
        elif (name == "key" and value) or (isinstance(value, Address) and _has_key(value)):
            yield prefix + name
