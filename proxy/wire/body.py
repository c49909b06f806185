"""A request body as JSON, within the stated limits."""

import gzip
import io
import json
import zlib
from collections.abc import Callable
from compression import zstd
from typing import Any

from proxy.errors import ProxyError, bad_request

Json = dict[str, Any]

# Parsing cannot be interrupted, and a body of tiny values takes thirty times its size in memory.
MAX_VALUES = 5_000_000

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class _Decoder(json.JSONDecoder):
    def __init__(self, object_at: Callable[[str, int], tuple[Json, int]] | None) -> None:
        super().__init__()
        self._object_at = object_at

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        return self._object_at(s, idx) if self._object_at and s.startswith("{", idx) else super().raw_decode(s, idx)


def too_large(limit: int) -> ProxyError:
    # Not 413: coding agents resend on it, or take it for a context overflow.
    message = f"The request body is over {limit >> 20} MB. Send less, or raise contextfold's limits.body_mb."
    return ProxyError(400, "request_too_large", message)


def too_deep() -> ProxyError:
    return bad_request("The request body is nested too deeply for contextfold's limits.nesting.")


def decompress(data: bytes, encoding: str, limit: int) -> bytes:
    try:
        match encoding.strip().lower():
            case "" | "identity":
                return data
            case "gzip" | "x-gzip":
                plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
            case "zstd":
                plain = zstd.ZstdFile(io.BytesIO(data)).read(limit + 1)
            case "deflate":
                plain = (inflater := zlib.decompressobj()).decompress(data, limit + 1)
                if not inflater.eof and len(plain) <= limit:
                    raise EOFError("it ends too early")
            case _:
                raise ProxyError(415, "unsupported_encoding", "Content-Encoding must be gzip, deflate or zstd.")
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise bad_request(f"The request body does not match its Content-Encoding: {error}") from error
    if len(plain) > limit:
        raise too_large(limit)
    return plain


def parse_object(data: bytes, object_at: Callable[[str, int], tuple[Json, int]] | None = None) -> Json:
    """`object_at` may do the parsing: it gives the object that opens at an offset, and where that ends."""
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise ProxyError(400, "request_too_large", f"The request body has over {MAX_VALUES:,} commas and brackets.")
    # The faster JSON libraries refuse half a surrogate pair, which clients send when they cut an emoji.
    try:
        body = json.loads(data, cls=_Decoder, object_at=object_at)
    except RecursionError as error:
        raise too_deep() from error
    except ValueError as error:
        raise bad_request(f"The request body is not valid JSON: {error}") from error
    if not isinstance(body, dict):
        raise bad_request("The request body must be a JSON object.")
    return body


def objects(value: object) -> list[Json]:
    """The objects in what should be a list of them."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def serialise(value: object) -> bytes:
    # Half a surrogate pair becomes its JSON escape.
    return _encode(value).encode("utf-8", "backslashreplace")


def check_nesting(value: object, limit: int) -> None:
    level = [value]
    for _ in range(limit):
        inner = (v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list))
        level = [child for children in inner for child in children if isinstance(child, dict | list)]
        if not level:
            return
    raise too_deep()
