"""Counts text with tiktoken and the vocabularies in the package."""

import binascii
import gzip
import re
from functools import cached_property
from pathlib import Path

import tiktoken

# tiktoken gives out these patterns only together with a download of the vocabulary.
# The outer group changes no match, but lets its regex engine run those branches without backtracking.
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _SUFFIX = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_O200K = (
    rf"(?:{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+)|\s+(?!\S)|\s+"
)
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_CL100K_MODELS = re.compile(r"(?:^|/)gpt-(?:3\.?5|4(?:$|-))")
# tiktoken panics on a million spaces in a row.
_SLICE = 65_536


class Tokenizer:
    def __init__(self, name: str, pattern: str) -> None:
        self.name, self._pattern = name, pattern

    @cached_property
    def encoding(self) -> tiktoken.Encoding:
        words = gzip.decompress((Path(__file__).parent / "vocabularies" / f"{self.name}.gz").read_bytes()).split()
        ranks = dict(zip(map(binascii.a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
        return tiktoken.Encoding(self.name, pat_str=self._pattern, mergeable_ranks=ranks, special_tokens={})

    def count(self, text: str) -> int:
        if len(text) <= _SLICE:
            return len(self.encoding.encode_ordinary(text)) if text else 0
        return sum(self.count(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))


O200K = Tokenizer("o200k_base", _O200K)
CL100K = Tokenizer("cl100k_base", _CL100K)


def tokenizer_for(model: str) -> Tokenizer:
    """Other makers' models are counted with o200k too, and corrected from the usage that they report."""
    return CL100K if _CL100K_MODELS.search(model) else O200K
