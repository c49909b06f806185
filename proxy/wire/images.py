"""An image part, in each of the shapes that clients send."""

import hashlib
import re
import string
from urllib.parse import unquote_to_bytes

from proxy.conversation.items import Image
from proxy.tokens.images import ImagePricing, dimensions, image_tokens
from proxy.wire.body import Json

_PART_TYPES = ("image_url", "input_image", "image", "computer_screenshot")
_BASE64_HEAD = re.compile(rb"\s{0,9}data:[^,]{0,200};\s?base64,", re.I)
_DIGITS = (string.ascii_letters + string.digits + "+/-_").encode()
_FILLERS = b"= \t\r\n"


def is_image(part: Json) -> bool:
    return part.get("type") in _PART_TYPES


def url_of(part: Json) -> str:
    """Empty for a file that the provider holds."""
    holder = part.get("image_url") or part.get("source")
    if isinstance(holder, dict) and holder.get("type") == "base64":
        return f"data:{holder.get('media_type')};base64,{holder.get('data')}"
    url = holder.get("url") if isinstance(holder, dict) else holder
    return url if isinstance(url, str) else ""


def read_image(part: Json, pricing: ImagePricing) -> Image:
    url = (url_of(part) or repr(part.get("file_id") or part)).encode("utf-8", "surrogatepass")
    holder = part.get("image_url")
    detail = str((holder if isinstance(holder, dict) else part).get("detail"))
    size, is_broken = None, False
    if head := _BASE64_HEAD.match(url):
        encoded = unquote_to_bytes(url[head.end() :])
        size, is_broken = dimensions(encoded), not _is_base64(encoded)
    key = hashlib.sha256(url).hexdigest()[:32]
    return Image(key, image_tokens(size, detail, pricing), bool(head), bool(size), is_broken)


def _is_base64(encoded: bytes) -> bool:
    """Some providers take line breaks, missing padding and the URL-safe alphabet, so those are left to them."""
    others = encoded.translate(None, _DIGITS)
    digits = len(encoded) - len(others)
    return not others.strip(_FILLERS) and digits > 0 and digits % 4 != 1
