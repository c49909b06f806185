"""What a tool call did: the files that it read or changed, and how it ended."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from proxy.conversation.items import Call, Item, per_item
from proxy.text.code import failed, trouble_lines

_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filename", "file", "target_file", "notebook_path")
_COMMAND_ARGUMENTS = ("command", "cmd", "commands")
_CHANGING_TOOL = re.compile(r"edit|write|patch|create|replace|delete|insert|append", re.I)
_READING_TOOL = re.compile(r"read|view|open|cat\b", re.I)
_PLANNING_TOOL = re.compile(r"update_plan|todo_?write|write_todos|(?:update|manage)_todo|create_tasks", re.I)
_FILE = r"""["']?((?!/dev/)[\w./~@+-]{1,200}\.[A-Za-z]\w{0,9}|[\w.~-]{0,99}/[\w./-]{0,200}[A-Z]\w*)(?![\w./(-])"""
_OPTIONS = r"""(?:\s+(?:-[\w-]+|\d+|'[^']*'|"[^"]*")){0,6}\s+"""
_SHELL_READ = re.compile(rf"(?:^|[\s;&|(])(?:cat|head|tail|nl|less|bat|sed -n){_OPTIONS}{_FILE}")
_SHELL_CHANGE = re.compile(rf"(?:^|[\s;&|(])(?:(?:sed -i|tee|rm|touch){_OPTIONS}|>>?\s*){_FILE}")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.M)


class Effects(NamedTuple):
    reads: tuple[str, ...]
    changes: tuple[str, ...]


class Step(NamedTuple):
    position: int
    result: int  # the position of its output
    call: Call
    reads: tuple[str, ...]
    changes: tuple[str, ...]
    failed: bool


def steps_of(items: Sequence[Item]) -> list[Step]:
    steps = []
    waiting: dict[str, tuple[int, Call, Effects]] = {}
    for position, item in enumerate(items):
        if item.calls:
            waiting |= {c.id: (position, c, e) for c, e in zip(item.calls, _effects(item), strict=True)}
        elif item.answers in waiting:
            called_at, call, effects = waiting.pop(item.answers)
            steps.append(Step(called_at, position, call, *effects, _has_failed(item)))
    return steps


def is_plan(call: Call) -> bool:
    return bool(_PLANNING_TOOL.search(call.name))


def command_of(call: Call) -> str:
    return next((call.arguments[name] for name in _COMMAND_ARGUMENTS if name in call.arguments), "")


@per_item
def trouble(item: Item) -> list[tuple[int, int]]:
    return trouble_lines(item.text)


@per_item
def _has_failed(item: Item) -> bool:
    return failed(item.text)


@per_item
def _effects(item: Item) -> list[Effects]:
    return [_effects_of(call) for call in item.calls]


def _effects_of(call: Call) -> Effects:
    paths = tuple(call.arguments[name] for name in _PATH_ARGUMENTS if name in call.arguments)
    command = command_of(call)
    if paths and (command == "view" or (_READING_TOOL.search(call.name) and not _CHANGING_TOOL.search(call.name))):
        return Effects(paths, ())
    if paths and _CHANGING_TOOL.search(call.name):
        return Effects((), paths)
    # What follows the first line of a here-document is a file's content, not commands.
    head, here, body = command.partition("<<")
    shell = head + here + body.partition("\n")[0]
    changes = [*_SHELL_CHANGE.findall(shell), *_PATCHED.findall("\n".join(call.arguments.values()))]
    return Effects(tuple(dict.fromkeys(_SHELL_READ.findall(shell))), tuple(dict.fromkeys(changes)))
