"""A key in the settings: written out, or as `{env = "NAME"}` or `{file = "PATH"}`."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, SecretStr

SOURCES = ("env", "file")


def _read(given: object) -> str:
    match given:
        case SecretStr():
            return given.get_secret_value()
        case str():
            return given
        case {"env": str(name), **others} if not others:
            if name not in os.environ:
                # A key that was put here by mistake is no name, and is not repeated.
                shown = name if name.isupper() and name.isidentifier() else "that it names"
                raise ValueError(f"the environment variable {shown} is not set")
            return os.environ[name]
        case {"file": str(path), **others} if not others:
            try:
                return Path(path).expanduser().read_text(encoding="utf-8-sig")
            except OSError as error:
                raise ValueError(f"cannot read {path}: {error.strerror}") from None
            except UnicodeError:
                raise ValueError(f"{path} is not text in UTF-8") from None
    raise ValueError('it takes text in quotes, { env = "NAME" } or { file = "PATH" }')


def _line(given: object) -> str:
    text = _read(given).strip()
    if not text:
        raise ValueError("it is empty")
    if not text.isprintable():
        raise ValueError("it must be one line, with no invisible characters")
    return text


def _key(given: object) -> str:
    key = _line(given).removeprefix("Bearer ")
    if not key.isascii() or any(mark in key for mark in " \"'"):
        raise ValueError("it must be the key alone, in ASCII, with no spaces or quotes")
    return key


Secret = Annotated[SecretStr, BeforeValidator(_line)]
Key = Annotated[SecretStr, BeforeValidator(_key)]
