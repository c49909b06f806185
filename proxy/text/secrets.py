"""Recognises passwords, keys and card numbers."""

import re

from proxy.text import signs

_SHAPES = re.compile(
    r"(?<![\w-])(?:[srp]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|gsk_|xai-|npm_|pypi-)(?=[\w-]{0,60}[\dA-Z])"
    r"[\w-]{8,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}|\bAIza[\w-]{20}|\beyJ[\w-]{8,200}\.[\w-]{8}|PRIVATE KEY-----"
    r"|://[^\s/:@]{1,64}:[^\s/@]{1,128}@|\bBearer [\w.-]{16}"
    r"|(?i:(?:_key|_token|secret|password|passwd)\"?) ?[=:] ?\S{4}"
    r"|(?<![\d-])[3-6]\d{3}(?:[ -]?\d{4}){3}(?![\d-])",
    re.ASCII,
)
_LONG_TOKEN = re.compile(r"(?<![\w/.=-])[A-Za-z0-9+_-]{24,}")
_KIND_CHANGE = re.compile(r"(?=[a-z][A-Z\d]|\d[A-Za-z]|[A-Z]\d)")
# What follows the word "password" when the password itself is given.
_VALUE = re.compile(r"^[^.!?\n]{0,40}?(?:\b(?:is|was|ist|lautet|est|es|è|é)\b|[:=是为為は은는—])\s*\S|^.{0,30}\d")


def holds_secret(text: str) -> bool:
    if _has_shape(text):
        return True
    named = signs.matches("secret", text)
    return any(_VALUE.match(match.string[match.end() :]) for match in named) or signs.has("secret_given", text)


def mentions_secret(text: str) -> bool:
    """Looser than `holds_secret`: the value may be anywhere near."""
    return _has_shape(text) or signs.has("secret", text)


def _has_shape(text: str) -> bool:
    random_looking = (len(_KIND_CHANGE.findall(token)) > len(token) / 3.5 for token in _LONG_TOKEN.findall(text))
    return bool(_SHAPES.search(text)) or any(random_looking)
