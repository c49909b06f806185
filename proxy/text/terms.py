"""Turns text into search terms."""

import threading
import unicodedata
from array import array
from functools import cache
from operator import add
from string import punctuation
from zlib import crc32

import regex  # type: ignore[import-untyped, unused-ignore]
import Stemmer  # type: ignore[import-not-found]

from proxy.text import lexicon
from proxy.text.memo import WordMemo
from proxy.text.scripts import DENSE

_LONGEST_STEMMED = 40
_LONGEST_WHOLE = 200

_PART = rf"[[\p{{L}}\p{{N}}][\p{{M}}]--[{DENSE}]]++"
_TOKEN = regex.compile(rf"(?V1)([{DENSE}]++)|((?![\p{{M}}]){_PART}(?:(?:_++|::|[-./\\@']){_PART})*+)")
_JOINER = regex.compile(r"[-_./\\@:]+")
_HUMP = regex.compile(r"(?V1)(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{2})(?=\d)")
_FIGURE_WITH_UNIT = regex.compile(r"(\d+)\p{L}{1,4}")
_FILE_NAME = regex.compile(r"[/\\]([^/\\]+\.\w+)$")
# Normalising sorts a run of marks in quadratic time.
_MARK_PILE = regex.compile(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+")
_LATIN_ACCENTS = regex.compile(r"(?<=[a-z])[\u0300-\u036f]+")
# Invisible characters, Arabic vowel signs, and letters that writers use for one another.
_VARIANTS = {
    **dict.fromkeys([0xAD, 0x200B, 0x200D, 0x640, 0xFE0F, *range(0x64B, 0x653)]),
    **str.maketrans("’ʼ‐ёЁİیک", "''-еЕIيك"),
}
_DIGIT = regex.compile(r"(?V1)[\d--0-9]")

_JOINERS = b"-_./\\@:'"
_APART = punctuation.encode().translate(None, _JOINERS)
_SEPARATORS = bytes.maketrans(_APART, b" " * len(_APART))

_per_thread = threading.local()


def term_ids(text: str) -> list[int]:
    """The search terms of a text in order, as ids below 2**32 that are the same in every process."""
    return array("I", packed_term_ids(text)).tolist()


def packed_term_ids(text: str) -> bytes:
    """The same as the bytes of a uint32 array, which join much faster than lists do."""
    return b"".join(map(_packed_of_word, text.encode(errors="replace").translate(_SEPARATORS).split()))


def _packed(raw: bytes) -> bytes:
    word = raw.strip(_JOINERS)
    if word.isalpha() and word[1:].islower():
        return array("I", _ids_of_part(word.lower().decode())).tobytes()
    return _packed_of_word(word) if word != raw else array("I", _analyse(raw.decode())).tobytes()


def _analyse(raw: str) -> list[int]:
    if not raw.isascii():
        raw = unicodedata.normalize("NFKC", _MARK_PILE.sub(r"\1", raw.translate(_VARIANTS)))
        raw = _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), raw)
    ids: list[int] = []
    for run, token in _TOKEN.findall(raw):
        if run:
            ids += map(crc32, map(str.encode, map(add, run, run[1:], strict=False) if len(run) > 1 else run))
        else:
            ids += _token_ids(token)
    return ids


def _token_ids(token: str) -> list[int]:
    if token.isalpha() and token[1:] == token[1:].lower():
        return list(_ids_of_part(token.casefold()))
    if len(token) > 1 and token.isalpha() and token.isupper() and token.casefold() in _stop_words():
        # "US", "IT" and "LA" are names.
        return [crc32(token.casefold().encode())]
    pieces = _JOINER.split(token)
    ids: list[int] = []
    for piece in pieces:
        if "'" in piece:
            ids += _elided_ids(piece.casefold())
            continue
        parts = _HUMP.split(piece) if len(piece) <= _LONGEST_WHOLE else [piece]
        if len(parts) > 1:
            for part in parts:
                ids += _ids_of_part(part.casefold())
        elif figure := _FIGURE_WITH_UNIT.fullmatch(piece):
            ids += _ids_of_part(figure[1])
        ids += _ids_of_part(piece.casefold())
    if len(pieces) > 1 and len(token) <= _LONGEST_WHOLE:
        whole = token.casefold()
        if name := _FILE_NAME.search(whole):
            ids.append(crc32(name[1].encode()))
        ids.append(crc32(whole.encode()))
    return ids


def _elided_ids(word: str) -> list[int]:
    """Drops the clitic of "Anna's" or "l'hôtel"."""
    if word in _stop_words():
        return []
    return [term for part in word.split("'") if len(part) > 2 for term in _ids_of_part(part)]


def _stemmed_id(word: str) -> tuple[int, ...]:
    if word in _stop_words():
        return ()
    if len(word) <= _LONGEST_STEMMED and not word.isdigit():
        if not word.isascii():
            bare = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", word))
            word = unicodedata.normalize("NFC", bare)
        word = _stem(_base_forms().get(word, word))
    return (crc32(word.encode()),)


def _stem(word: str) -> str:
    if (algorithm := _algorithm_for(word[0])) is None:
        return word
    # A Stemmer keeps state while it works, so each thread has its own.
    stemmers = _per_thread.__dict__
    if algorithm not in stemmers:
        stemmers[algorithm] = Stemmer.Stemmer(algorithm, 0)
    return str(stemmers[algorithm].stemWord(word)) or word


@cache
def _algorithm_for(letter: str) -> str | None:
    script = unicodedata.name(letter, "").partition(" ")[0]
    return next((language.stemmers[script] for language in lexicon.languages() if script in language.stemmers), None)


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(word.translate(_VARIANTS).casefold() for word in lexicon.words("stop"))


@cache
def _base_forms() -> dict[str, str]:
    families = (entry.split("/") for entry in lexicon.words("irregular"))
    return {form: base for base, *forms in families for form in forms}


_ids_of_part = WordMemo(_stemmed_id).__getitem__
_packed_of_word = WordMemo(_packed).__getitem__
