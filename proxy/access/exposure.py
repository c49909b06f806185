"""What changes once other machines can reach the proxy."""

import ipaddress

from proxy.http import Connection

_FORWARDED = (b"x-forwarded-for", b"forwarded", b"x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_forwarded(connection: Connection) -> bool:
    """A reverse proxy on this machine brings other machines' requests to a loopback port."""
    return not connection.headers.keys().isdisjoint(_FORWARDED)
