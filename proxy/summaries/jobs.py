"""The calls that ask for summaries, and how their answers are read."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import ascii_uppercase

from proxy.models.job import Job
from proxy.planner.tiers import Allowance
from proxy.summaries.ranges import reply_limit
from proxy.wire.content import string
from proxy.wire.reply import parse_reply

_WORDS_PER_TOKEN = 0.55
# Small models echo the prompt's tags, and a list's numbers would count as values that the source lacks.
_FORMATTING = re.compile(r"</?(?:folded_)?record>|\0|^[ \t]*(?:\d[.)]|[-*])[ \t](?=[A-Z*])", re.M)


@cache
def _prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()


def job_for(ranges: Sequence[Allowance], sources: Sequence[str]) -> Job:
    """For one block, or for a batch of single messages."""
    words = [round(_WORDS_PER_TOKEN * allowance.tokens) for allowance in ranges]
    limit = sum(reply_limit(allowance.tokens) for allowance in ranges)
    if not _is_batch(ranges):
        return Job("summary", _prompt("block").format(source=sources[0], words=words[0]), limit)
    letters = list(ascii_uppercase[: len(ranges)])
    source = "\n\n".join(f"Message {letter}:\n{text}" for letter, text in zip(letters, sources, strict=True))
    shape = json.dumps({letter: f"at most {n} words" for letter, n in zip(letters, words, strict=True)})
    fields = {letter: {"type": "string"} for letter in letters}
    schema = {"type": "object", "properties": fields, "required": letters, "additionalProperties": False}
    return Job("summary", _prompt("micro").format(source=source, shape=shape), limit, schema)


def texts_in(answer: str, ranges: Sequence[Allowance]) -> list[str]:
    """One for each range, on one line. Empty where the answer has none."""
    texts = [answer]
    if _is_batch(ranges):
        # Without structured output, the object may come in a code fence.
        fields = parse_reply(answer[answer.find("{") : answer.rfind("}") + 1].encode(errors="replace"))
        texts = [string(fields.get(letter)) for letter in ascii_uppercase[: len(ranges)]]
    return [" ".join(_FORMATTING.sub(" ", text).encode(errors="replace").decode().split()) for text in texts]


def _is_batch(ranges: Sequence[Allowance]) -> bool:
    return ranges[0].end - ranges[0].start == 1
