"""Asks a model for a list in JSON, and reads whatever comes back."""

import json
import re
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from proxy.models.calls import CallFailed, Helper, Job
from proxy.wire.body import Json

STRING: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}
_THOUGHT = re.compile(r"<(think|thinking|reasoning|thought)>.*?(?:</\1>|\Z)", re.S | re.I)
# Repair takes more than linear time, and no honest answer is longer.
_LONGEST_ANSWER = 12_000


def shape(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def quoted(text: str) -> str:
    """On one line and in quotes, so that it cannot pass for a part of the prompt."""
    return json.dumps(text, ensure_ascii=False)


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip())


async def ask(helper: Helper, prompt: str, field: str, items: Json, max_tokens: int, **parts: str) -> list[Any]:
    """The list in one field of the answer. Raises CallFailed."""
    job = Job("memory", _template(prompt).substitute(parts), max_tokens, shape(**{field: list_of(items)}))
    if (found := listed(await helper.complete(job), field)) is None:
        raise CallFailed("malformed")
    return found


def listed(answer: str, field: str) -> list[Any] | None:
    import json_repair

    try:
        value = json_repair.loads(_THOUGHT.sub("", answer)[:_LONGEST_ANSWER])
    except ValueError, RecursionError:
        return None
    # Several values amid prose come back as a list, and the answer is the last.
    for candidate in reversed(value) if isinstance(value, list) else [value]:
        if isinstance(candidate, dict) and isinstance(found := candidate.get(field), list):
            return found
    return value if isinstance(value, list) and all(isinstance(each, dict) for each in value) else None


def numbered(numbers: object, count: int) -> list[int]:
    """The indexes for a list of numbers from 1 to `count`. Any other is left out."""
    valid = {str(index + 1): index for index in range(count)}
    given = numbers if isinstance(numbers, list) else [numbers]
    return list(dict.fromkeys(valid[str(number)] for number in given if str(number) in valid))
