"""What an image costs, from its size in pixels. Its bytes are never counted as text."""

import binascii
import enum
import io
import math
import re

import imagesize

# Enough base64 to get past a photo's metadata to its dimensions.
_HEAD_CHARS = 400_000
_UNKNOWN_SIZE = (1024, 1024)


class ImagePricing(enum.Enum):
    TILES = enum.auto()
    PATCHES = enum.auto()
    CLAUDE = enum.auto()


_PATCH_MODELS = re.compile(r"gpt-(?:4\.1-(?:mini|nano)|5-(?:mini|nano)|5\.[2-9]|[6-9])|o4-mini|qwen")


def pricing_for(model: str) -> ImagePricing:
    name = model.lower()
    if "claude" in name:
        return ImagePricing.CLAUDE
    return ImagePricing.PATCHES if _PATCH_MODELS.search(name) else ImagePricing.TILES


def image_tokens(url: str, detail: str, pricing: ImagePricing) -> int:
    width, height = _dimensions(url)
    if pricing is ImagePricing.CLAUDE:
        return min(math.ceil(width / 28) * math.ceil(height / 28), 4784)
    if pricing is ImagePricing.PATCHES:
        cap = {"low": 256, "high": 2500}.get(detail, 10_000)
        return math.ceil(1.2 * min(math.ceil(width / 32) * math.ceil(height / 32), cap))
    if detail == "low":
        return 85
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return 85 + 170 * math.ceil(width * scale / 512) * math.ceil(height * scale / 512)


def _dimensions(url: str) -> tuple[int, int]:
    """A remote image is never fetched, so it counts as a typical one, as does one that cannot be read."""
    if not url.startswith("data:"):
        return _UNKNOWN_SIZE
    start = url.find(",") + 1
    try:
        width, height = imagesize.get(io.BytesIO(binascii.a2b_base64(url[start : start + _HEAD_CHARS])))
    except Exception:  # the library raises whatever its parsers hit
        return _UNKNOWN_SIZE
    return (int(width), int(height)) if min(width, height) >= 1 else _UNKNOWN_SIZE
