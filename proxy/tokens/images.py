"""What an image costs, from its size in pixels. Its bytes are never counted as text."""

import binascii
import enum
import io
import math
import re

import imagesize

Size = tuple[int, int]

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


def image_tokens(size: Size | None, detail: str, pricing: ImagePricing) -> int:
    """A remote image is never fetched, so it counts as a typical one, as does one that cannot be read."""
    width, height = size or _UNKNOWN_SIZE
    if pricing is ImagePricing.CLAUDE:
        return min(math.ceil(width / 28) * math.ceil(height / 28), 4784)
    if pricing is ImagePricing.PATCHES:
        cap = {"low": 256, "high": 2500}.get(detail, 10_000)
        return math.ceil(1.2 * min(math.ceil(width / 32) * math.ceil(height / 32), cap))
    if detail == "low":
        return 85
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return 85 + 170 * math.ceil(width * scale / 512) * math.ceil(height * scale / 512)


def dimensions(encoded: bytes) -> Size | None:
    """Of an image in base64, if its format is one that we can read."""
    try:
        width, height = imagesize.get(io.BytesIO(binascii.a2b_base64(encoded[:_HEAD_CHARS] + b"==")))
    except Exception:  # the library raises whatever its parsers hit
        return None
    return (int(width), int(height)) if min(width, height) >= 1 else None
