"""Which headers cross the proxy, in each direction."""

import re
from collections.abc import Iterable

import httpx

Headers = list[tuple[bytes, bytes]]

# For our own calls. Cloudflare, which stands before many providers, answers 403 to a request without one.
USER_AGENT = (b"user-agent", b"contextfold")

_HOP_BY_HOP = frozenset(
    {
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"trailer",
        b"transfer-encoding",
        b"upgrade",
    }
)
_NOT_FORWARDED = _HOP_BY_HOP | {b"host", b"content-length", b"expect"}
# Gateways have key headers of their own, so all that looks like one counts.
SECRET_NAME = re.compile(rb"(?<!idempotency-)key|auth|token|secret|cookie|cf-access-|openai-(organization|project)")


def request_headers(client_headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """The client's headers that go upstream. Names are lower-case, as in ASGI."""
    kept: Headers = []
    cookies: list[bytes] = []
    for name, value in _end_to_end(client_headers, _NOT_FORWARDED, (b"x-context-", b"x-openwebui-")):
        if name == b"cookie":
            cookies += [c for c in map(bytes.strip, value.split(b";")) if c and not c.startswith(b"contextfold")]
        else:
            kept.append((name, value))
    if cookies:
        kept.append((b"cookie", b"; ".join(cookies)))
    return kept


def response_headers(response: httpx.Response) -> Headers:
    """The upstream's headers that go to the client. Our own Origin rule decides the access-control ones."""
    lowered = [(name.lower(), value) for name, value in response.headers.raw]
    return _end_to_end(lowered, _HOP_BY_HOP, (b"x-context-", b"access-control-"))


def credential_headers(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if SECRET_NAME.search(name)]


def _end_to_end(
    headers: Iterable[tuple[bytes, bytes]], names: frozenset[bytes], prefixes: tuple[bytes, ...]
) -> Headers:
    kept: Headers = []
    named: set[bytes] = set()
    for name, value in headers:
        if name == b"connection":
            named.update(map(bytes.strip, value.lower().split(b",")))
        elif name not in names and not name.startswith(prefixes):
            kept.append((name, value))
    return [header for header in kept if header[0] not in named] if named else kept
