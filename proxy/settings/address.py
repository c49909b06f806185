"""The upstream's URL, read as people paste it. Standard library only: the settings import this."""

import base64
import ipaddress
import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from proxy.errors import bad_request

_EXAMPLE = "for example https://api.openai.com/v1 or http://localhost:11434"
_LOCAL_DOMAINS = ("local", "internal", "localhost", "localdomain", "lan", "home.arpa", "svc")
_AZURE_DOMAINS = ("openai.azure.com", "openai.azure.us", "cognitiveservices.azure.com", "services.ai.azure.com")
_OLLAMA_PORT = 11434
_PATH_SAFE = "/%:@!$&'()*+,;="
_QUERY_SAFE = _PATH_SAFE + "?[]"

# Providers whose API is not at /v1. Any leading part of the path stands for the whole.
_BASES = {
    "api.deepinfra.com": "/v1/openai",
    "api.fireworks.ai": "/inference/v1",
    "api.githubcopilot.com": "",
    "api.groq.com": "/openai/v1",
    "api.perplexity.ai": "",
    "api.z.ai": "/api/paas/v4",
    "dashscope-intl.aliyuncs.com": "/compatible-mode/v1",
    "dashscope.aliyuncs.com": "/compatible-mode/v1",
    "generativelanguage.googleapis.com": "/v1beta/openai",
    "models.github.ai": "/inference",
    "open.bigmodel.cn": "/api/paas/v4",
    "openrouter.ai": "/api/v1",
}
_ENDPOINT = re.compile(r"/(chat/completions|completions|responses|embeddings|models)$", re.I)
_OLLAMA_ENDPOINT = re.compile(r"/api/(chat|generate|tags)$", re.I)
_COMPLETE_BASE = re.compile(r"/v\d+((alpha|beta)\d*)?(/|$)|/serving-endpoints$", re.I)
_DEPLOYMENT = re.compile(r"(.*/openai)/deployments/[^/]+")
# Azure classic serves these under the deployment, and the rest (/responses, /models, /files) under /openai.
_DEPLOYMENT_PATHS = ("/chat/completions", "/completions", "/embeddings", "/audio/", "/images/")
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;?#\x00-\x20]|$)")


@dataclass(frozen=True, repr=False)
class Address:
    scheme: str
    host: str
    port: int | None = None
    base: str = "/v1"
    query: str = ""
    basic_auth: bytes | None = None
    """The Authorization value made from the URL's user and password."""

    @classmethod
    def parse(cls, text: str) -> Address:
        # The text may hold a key, so no message repeats it.
        text = text.strip().strip("\"'`<>“”‘’").strip()
        if not text:
            raise ValueError(f"The upstream URL is empty. Give the provider's address, {_EXAMPLE}.")
        if re.search(r"[\s\x00-\x1f\x7f]", text):
            raise ValueError("The upstream URL has a space or a control character in it.")
        if re.match(r"https?(:(?!//)|/)", text, re.I):
            raise ValueError("The upstream URL's scheme is mistyped: it must begin with http:// or https://.")
        try:
            parts = urlsplit(text if re.match(r"([a-z][a-z0-9+.-]*:)?//", text, re.I) else "//" + text)
        except ValueError:
            raise ValueError(
                f"The upstream URL's host is not valid. Give the provider's address, {_EXAMPLE}."
            ) from None
        if parts.scheme not in ("", "http", "https"):
            raise ValueError(f"The upstream URL's scheme must be http or https, not {parts.scheme}.")
        host = _host(parts.hostname)
        try:
            port = parts.port
        except ValueError:
            port = 0
        if port == 0:
            raise ValueError("The upstream URL's port must be a number from 1 to 65535.")
        if _climbs(parts.path):
            raise ValueError("The upstream URL's path must not have '.' or '..' segments.")

        scheme = parts.scheme or ("http" if port == 80 or (port != 443 and _is_local(host)) else "https")
        base, query = _base(host, port, quote(parts.path, _PATH_SAFE)), quote(parts.query, _QUERY_SAFE)
        if _within(host, _AZURE_DOMAINS) and base == "/openai/v1":
            # Dated versions belong to the classic API.
            query = "&".join(pair for pair in query.split("&") if not re.match(r"api-version=\d{4}-", pair))
        auth = None
        if parts.username or parts.password:
            auth = b"Basic " + base64.b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))
        return cls(scheme, host, None if port == (443 if scheme == "https" else 80) else port, base, query, auth)

    @cached_property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + (f":{self.port}" if self.port else "")

    @cached_property
    def is_local(self) -> bool:
        return _is_local(self.host)

    @cached_property
    def is_azure(self) -> bool:
        """Whether model names are deployment names, which their owner chose."""
        return self.within(*_AZURE_DOMAINS, "azure-api.net") or _DEPLOYMENT.fullmatch(self.base) is not None

    def within(self, *domains: str) -> bool:
        return _within(self.host, domains)

    def key_header(self, key: str) -> tuple[bytes, bytes]:
        """Azure's classic API reads a bearer value as an Entra token."""
        return (b"api-key", key.encode()) if self.is_azure else (b"authorization", f"Bearer {key}".encode())

    def url(self, path: str, query: str = "") -> str:
        """`path` is what follows /v1 in the client's request, still percent-encoded."""
        if path[:1] not in ("", "/") or _climbs(path):
            raise bad_request("The request path must stay under /v1: remove its '.' and '..' segments.")
        base = self.base
        if (deployment := _DEPLOYMENT.fullmatch(base)) and not path.startswith(_DEPLOYMENT_PATHS):
            base = deployment[1]
        return self._join(base + quote(path, _PATH_SAFE), query)

    def native_url(self, path: str, query: str = "") -> str:
        """A path of the server's own API, which sits beside /v1."""
        return self._join(self.base.removesuffix("/v1") + path, query)

    def _join(self, path: str, query: str) -> str:
        query = quote(query, _QUERY_SAFE)
        if self.query:
            # The operator's values win over the client's.
            ours = self.query.split("&")
            taken = {_name(pair) for pair in ours}
            query = "&".join(ours + [pair for pair in query.split("&") if pair and _name(pair) not in taken])
        return f"{self.origin}{path}?{query}" if query else self.origin + path

    def __str__(self) -> str:
        shown = "&".join(_masked(pair) for pair in self.query.split("&") if pair)
        return self.origin + self.base + (f"?{shown}" if shown else "")

    def __repr__(self) -> str:
        return f"Address({str(self)!r})"


def _host(name: str | None) -> str:
    if not name:
        raise ValueError(f"The upstream URL has no host. Give the provider's address, {_EXAMPLE}.")
    if name.isdigit():
        raise ValueError("The upstream URL has a port but no host. Write it as localhost:PORT.")
    try:
        if ":" in name:
            return str(ipaddress.IPv6Address(name))
        if re.fullmatch(r"[\d.]+", name):
            return str(ipaddress.IPv4Address(name))
        name = name.removesuffix(".").encode("idna").decode()
    except ValueError:
        name = ""
    if not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", name):
        raise ValueError(f"The upstream URL's host is not valid. Give the provider's address, {_EXAMPLE}.")
    return name


def _base(host: str, port: int | None, path: str) -> str:
    path = re.sub("/+", "/", path).rstrip("/")
    if _OLLAMA_ENDPOINT.search(path):
        return _OLLAMA_ENDPOINT.sub("/v1", path)
    path, had_endpoint = _ENDPOINT.subn("", path)
    path = re.sub(r"(/v1)+$", "/v1", path, flags=re.I)
    if host in _BASES and (_BASES[host] + "/").startswith(path + "/"):
        return _BASES[host]
    if _within(host, _AZURE_DOMAINS) and path in ("", "/openai"):
        return "/openai/v1"
    if port == _OLLAMA_PORT and path in ("", "/api"):
        return "/v1"
    # A whole endpoint's URL shows where the API is, with or without a version in it.
    if had_endpoint or _COMPLETE_BASE.search(path) or _DEPLOYMENT.fullmatch(path):
        return path
    return path + "/v1"


def _climbs(path: str) -> bool:
    # Each gateway on the way may decode once more.
    for _ in range(4):
        if _DOT_SEGMENT.search(path):
            return True
        if (decoded := unquote(path)) == path:
            return False
        path = decoded
    return True


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or _within(host, _LOCAL_DOMAINS)


def _within(host: str, domains: tuple[str, ...]) -> bool:
    return any(host == domain or host.endswith("." + domain) for domain in domains)


def _name(pair: str) -> str:
    return unquote(pair.partition("=")[0])


def _masked(pair: str) -> str:
    name, _, value = pair.partition("=")
    if name == "api-version":
        return pair
    return f"{name}=***" if value.strip("=") else "***"
