"""Reads settings: flags over `CONTEXTFOLD_*` over TOML."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from proxy.settings.schema import ENV_PREFIX, Settings

CONFIG_VARIABLE = ENV_PREFIX + "CONFIG"


class BadSettings(Exception):
    pass


def load_settings(flags: Mapping[str, Any], config: Path | None = None) -> Settings:
    path = config or os.environ.get(CONFIG_VARIABLE)
    from_file = _read_toml(Path(path).expanduser()) if path else {}
    _check_variables()
    try:
        return Settings(**_merged(_merged(from_file, EnvSettingsSource(Settings)()), flags))
    except SettingsError as error:
        raise BadSettings(f"{error}: it takes JSON") from error
    except ValidationError as error:
        raise BadSettings("\n".join(map(_explain, error.errors()))) from error


def setting_names(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    """Dotted names of all settings and their groups."""
    for name, field in model.model_fields.items():
        yield prefix + name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from setting_names(inner, f"{prefix}{name}.")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadSettings(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise BadSettings(f"{path} is not valid TOML in UTF-8: {error}") from error


def _check_variables() -> None:
    # pydantic-settings passes over variables that it does not know.
    known = [ENV_PREFIX + name.upper().replace(".", "__") for name in setting_names()] + [CONFIG_VARIABLE]
    for variable in os.environ:
        if variable.upper().startswith(ENV_PREFIX) and variable.upper() not in known:
            raise BadSettings(_unknown(variable, known))


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)}
    return {**under, **over, **{key: _merged(under[key], over[key]) for key in both}}


def _explain(error: ErrorDetails) -> str:
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        return _unknown(name, list(setting_names()))
    # The value itself is left out: it may be a key.
    return f"setting {name}: {error['msg'].removeprefix('Value error, ')}"


def _unknown(name: str, known: list[str]) -> str:
    elsewhere = [other for other in known if other.rpartition(".")[2] == name.rpartition(".")[2]]
    close = elsewhere or difflib.get_close_matches(name, known, n=1)
    return f"unknown setting {name}" + (f" (did you mean {close[0]}?)" if close else "")
