"""Keeps web pages out and lets containers in, by `Host` and `Origin`."""

import ipaddress
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from proxy.errors import ProxyError
from proxy.http import Connection

_CONTAINER_HOSTS = ("host.docker.internal", "host.containers.internal")


class Guard:
    def __init__(self, allowed_hosts: Sequence[str], allowed_origins: Sequence[str]) -> None:
        self._hosts = [*_CONTAINER_HOSTS, *map(_host_name, allowed_hosts)]
        # Brackets hold an IPv6 address, and are no part of a pattern.
        self._origins = [_authority(origin).replace("[", "[[]") for origin in allowed_origins]
        self._allows_host = lru_cache(256)(self._check_host)

    def check(self, connection: Connection) -> None:
        host, origin = connection.header(b"host"), connection.header(b"origin")
        # A page can point its own name at this machine, so a public name must be one that we were told of.
        if not self._allows_host(host):
            message = f"contextfold does not answer to the host name {host[:100]!r}. Add it to allowed_hosts."
            raise ProxyError(403, "host_not_allowed", message)
        if origin and _authority(origin).partition("://")[2] != host.lower() and not self._allows_origin(origin):
            message = f"contextfold does not take calls from the page {origin[:100]!r}. Add it to allowed_origins."
            raise ProxyError(403, "origin_not_allowed", message)
        # An image or script tag sends no Origin.
        foreign = connection.header(b"sec-fetch-site") in ("cross-site", "same-site")
        if foreign and not origin and connection.scope["path"].lstrip("/").startswith("v1"):
            raise ProxyError(403, "origin_not_allowed", "contextfold takes calls only from pages in allowed_origins.")

    def _allows_origin(self, origin: str) -> bool:
        given = _authority(origin)
        forms = (given, given.partition("://")[2])
        return any(fnmatchcase(forms["://" not in allowed], allowed) for allowed in self._origins)

    def _check_host(self, host: str) -> bool:
        name = _host_name(host)
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return "." not in name or any(fnmatchcase(name, allowed) for allowed in self._hosts)
        return True


def _host_name(value: str) -> str:
    """Of a Host header, or of a setting that may have been pasted as a URL."""
    try:
        return urlsplit(value if "://" in value else f"//{value}").hostname or ""
    except ValueError:
        return value


def _authority(origin: str) -> str:
    scheme, separator, rest = origin.lower().rpartition("://")
    return scheme + separator + rest.partition("/")[0]
