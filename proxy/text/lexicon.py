"""Reads the language files. `languages/README.md` describes their format."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Language(NamedTuple):
    code: str
    lists: dict[str, str]
    phrases: dict[str, str]
    stemmers: dict[str, str]
    memory: dict[str, str]


@cache
def languages() -> tuple[Language, ...]:
    found = []
    for path in sorted(Path(__file__).with_name("languages").glob("*.toml")):
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        found.append(Language(path.stem, *(data.get(table, {}) for table in Language._fields[1:])))
    return tuple(found)


def words(name: str) -> list[str]:
    """The entries of one list, over all languages."""
    return [word for language in languages() for word in language.lists.get(name, "").split()]
