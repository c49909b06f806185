"""Reads settings: flags over `CONTEXTFOLD_*` over TOML."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from proxy.settings.schema import ENV_PREFIX, Settings
from proxy.settings.secret import SOURCES

CONFIG_VARIABLE = ENV_PREFIX + "CONFIG"
# Kubernetes sets these for a Service named contextfold, and CONTEXTFOLD_PORT to a tcp:// URL.
_SERVICE_LINK = re.compile(r"_(SERVICE_(HOST|PORT\w*)|PORT_\d+_(TCP|UDP)\w*)$")


class BadSettings(Exception):
    pass


def load_settings(flags: Mapping[str, Any], config: Path | None = None) -> Settings:
    path = Path(given).expanduser() if (given := config or os.environ.get(CONFIG_VARIABLE)) else None
    from_file = _read_toml(path) if path else {}
    for source in _key_sources(from_file):
        if path and "file" in source:
            source["file"] = str(path.parent / Path(source["file"]).expanduser())
    try:
        from_variables = EnvSettingsSource(Settings)()
        _check_variables({source.get("env") for source in _key_sources([from_file, from_variables])})
        if _is_service_link(from_variables.get("port", "")):
            from_variables["port"] = from_file.get("port", Settings.model_fields["port"].default)
        return Settings(**_merged(_merged(from_file, from_variables), flags))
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


def _is_key_source(value: object) -> bool:
    return isinstance(value, dict) and len(value) == 1 and any(isinstance(value.get(name), str) for name in SOURCES)


def _key_sources(value: Any) -> Iterator[dict[str, str]]:
    """Each `{env = ...}` and `{file = ...}`."""
    if _is_key_source(value):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _key_sources(inner)


def _is_service_link(value: object) -> bool:
    return str(value).startswith("tcp://")


def _check_variables(holding_keys: set[str | None]) -> None:
    # pydantic-settings passes over variables that it does not know.
    known = [ENV_PREFIX + name.upper().replace(".", "__") for name in setting_names()] + [CONFIG_VARIABLE]
    for variable, value in os.environ.items():
        if variable in holding_keys or _SERVICE_LINK.search(variable) or _is_service_link(value):
            continue
        name = re.sub(r"(__KEYS)__.+|__(FILE|ENV)$", r"\1", variable.upper())
        if name.startswith(ENV_PREFIX) and name not in known:
            raise BadSettings(_unknown(variable, known))
        # Other empty variables count as unset, but that would let everybody in.
        if name == f"{ENV_PREFIX}ACCESS__KEYS" != variable.upper() and not value:
            raise BadSettings(f"{variable} is empty. Give it the client's key, or unset it.")


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)}
    both -= {key for key in both if _is_key_source(over[key])}
    return {**under, **over, **{key: _merged(under[key], over[key]) for key in both}}


def _explain(error: ErrorDetails) -> str:
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        return _unknown(name, list(setting_names()))
    if error["loc"][-1:] == ("[key]",):
        name = ".".join(name.split(".")[:2])  # what stands in a name's place may be a key
    name += next((f" (entry {part + 1})" for part in error["loc"] if isinstance(part, int)), "")
    if error["type"] == "tuple_type":
        return f"setting {name}: it takes a list. In TOML, each table of a list starts with [[{name}]]"
    # The value itself is left out: it may be a key.
    return f"setting {name}: {error['msg'].removeprefix('Value error, ')}"


def _unknown(name: str, known: list[str]) -> str:
    elsewhere = [other for other in known if other.rpartition(".")[2] == name.rpartition(".")[2]]
    # First a slip of the finger, then the right name in the wrong group.
    close = difflib.get_close_matches(name, known, 1, 0.92) or elsewhere or difflib.get_close_matches(name, known, 1)
    return f"unknown setting {name}" + (f" (did you mean {close[0]}?)" if close else "")
