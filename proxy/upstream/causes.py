"""Why an upstream could not be reached, in words that quote neither its URL nor a key."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator

import aiohttp
import httpx


def cause_of(error: BaseException, connect_timeout: float) -> str:
    for link in _chain(error):
        if isinstance(link, httpx.TimeoutException):
            return f"no connection within {connect_timeout:g} s"
        if isinstance(link, aiohttp.ClientConnectorDNSError | socket.gaierror):
            return "its host name was not found"
        if isinstance(link, ssl.SSLCertVerificationError):
            return "its TLS certificate is not trusted. For a private authority, set SSL_CERT_FILE"
        if isinstance(link, ssl.SSLError):
            return "the TLS handshake failed. If it speaks plain HTTP, begin its URL with http://"
        if isinstance(link, aiohttp.ClientHttpProxyError):
            return f"the proxy answered {link.status}"
        if isinstance(link, aiohttp.ServerDisconnectedError | ConnectionResetError):
            return "it closed the connection without a reply"
        if isinstance(link, aiohttp.ClientResponseError | UnicodeError):
            return "its reply is not valid HTTP"
        if isinstance(link, OSError) and link.errno == errno.ECONNREFUSED:
            return "connection refused. Check that it is running, and the port"
        if isinstance(link, OSError) and link.errno in errno.errorcode:
            return os.strerror(link.errno or 0).lower()
    return f"the exchange failed ({type(error).__name__})"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
