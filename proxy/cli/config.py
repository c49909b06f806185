"""`contextfold config`: every setting with its default and its docstring, as TOML. This is config.example.toml."""

import ast
import inspect
import json
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from itertools import pairwise
from typing import get_args, get_origin

from pydantic import BaseModel

from proxy.settings.schema import Settings

_OPENING = """\
# Every setting, with its default. Remove the # from those that you change; one that ends in = has no default.
#   contextfold serve --config FILE          (or CONTEXTFOLD_CONFIG=FILE)
# Flags win over variables, and variables over the file. A setting's variable is its name in capitals:
#   CONTEXTFOLD_PORT=9000  CONTEXTFOLD_PLANNER__HEADROOM=0.3
# `contextfold config` prints this text."""


def run(arguments: Namespace) -> None:
    print("\n\n".join([_OPENING, *_paragraphs(Settings, "")]))


def _paragraphs(model: type[BaseModel], prefix: str) -> Iterator[str]:
    groups, explanations = [], _explanations(model)
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        if group := next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None):
            groups.append((prefix + name, group, get_origin(field.annotation) is tuple))
            continue
        default = field.get_default(call_default_factory=True)
        # The data folder differs from one machine to the next.
        value = json.dumps(default) if isinstance(default, int | float | str | tuple | dict) else ""
        yield f"{_comment(explanations[name])}\n#{name} = {value}".rstrip()
    for name, group, is_list in groups:
        heading = f"#[[{name}]]" if is_list else f"[{name}]"
        yield f"\n{heading}\n{_comment(inspect.getdoc(group) or '')}"
        yield from _paragraphs(group, f"{name}.")


def _explanations(model: type[BaseModel]) -> dict[str, str]:
    """pydantic can read these docstrings too, but would do so at every start."""
    found = {}
    for owner in reversed([base for base in model.__mro__ if base.__module__.startswith("proxy.")]):
        for pair in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):  # type: ignore[attr-defined]
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return found


def _comment(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 110, initial_indent="# ", subsequent_indent="# ")
