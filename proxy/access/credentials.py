"""The keys that a request shows."""

from collections.abc import Iterable
from urllib.parse import unquote

# For a caller whose Authorization header holds a provider's key.
CLIENT_KEY_HEADER = b"x-context-key"
_KEY_HEADERS = frozenset((b"authorization", b"api-key", b"x-api-key", b"x-goog-api-key"))
# Such as x-litellm-api-key, and Azure's ocp-apim-subscription-key.
_GATEWAY_KEY_ENDS = (b"-api-key", b"-subscription-key")
# What local servers and their clients tell people to type where no key is needed.
PLACEHOLDERS = frozenset(
    {
        *("ollama", "lm-studio", "lmstudio", "token-abc123", "0p3n-w3bu!", "sk-no-key-required", "no-key", "nokey"),
        *("not-needed", "empty", "none", "null", "undefined", "dummy", "placeholder", "anything", "key", "x", "sk-"),
    }
)


def header_keys(headers: Iterable[tuple[bytes, bytes]]) -> list[str]:
    """All of them count: a client may send a constant in one header and its real key in another."""
    return [key for name, value in headers if name in _KEY_HEADERS and (key := bare(value))]


def gateway_keys(headers: Iterable[tuple[bytes, bytes]]) -> list[str]:
    """They tell callers apart, but choose no provider: they go wherever the caller's key does."""
    return [key for name, value in headers if name.endswith(_GATEWAY_KEY_ENDS) and (key := bare(value))]


def query_key(pair: str) -> str:
    """The key in one `name=value` of a query, if it is one."""
    name, _, value = pair.partition("=")
    return unquote(value) if unquote(name).lower().endswith("key") else ""


def bare(credential: bytes) -> str:
    text = credential.decode("latin-1").strip()
    return text[6:].strip() if text.lower().partition(" ")[0] == "bearer" else text
