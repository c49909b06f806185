"""`contextfold explain`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from proxy.cli.failure import Failure
from proxy.cli.options import settings_from
from proxy.errors import ProxyError
from proxy.inspection.explanation import explain
from proxy.inspection.plain import plain
from proxy.inspection.saved import read_saved
from proxy.wire.body import Json

_QUOTE_LENGTH = 90
# Of a run of such messages, only the range is shown.
_IN_RUNS = ("kept", "summarised", "indexed")


def run(arguments: Namespace) -> None:
    settings, name = settings_from(arguments), arguments.file
    try:
        api, body = read_saved(sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes())
        found = explain(api, body | ({"model": arguments.model} if arguments.model else {}), settings)
    except OSError as error:
        raise Failure(f"cannot read {name}: {error.strerror}") from error
    except ProxyError as error:
        raise Failure(f"{'standard input' if name == '-' else name}: {error.message}") from error
    except ValueError as error:
        raise Failure(str(error)) from error
    lines = (*_heading(found), "", *_breakdown(found), *_messages(found["messages"]))
    print(json.dumps(found, indent=2) if arguments.json else "\n".join(lines))


def _heading(found: Json) -> Iterator[str]:
    yield f"Model: {plain(found['model']) or 'not named'} ({found['api']})"
    if (window := found["window"]) and (budget := found["budget"]):
        yield f"Window: {window['tokens']:,} tokens (source: {window['source']})"
        fixed = f"{budget['system_and_tools']:,} for the system prompt and tools, {budget['reply']:,} for the reply"
        yield f"Budget: {budget['history']:,} for the history, after {fixed} and a safety margin"
    yield f"Action: {found['action']}. {found['why']}"
    yield from (f"Note: {plain(note)}" for note in found["notes"])
    if found["adjusted"]:
        yield f"Adjusted: {', '.join(found['adjusted'])}"
    if found["action"] == "compacted":
        yield "Coverage: " + ", ".join(f"{share:.0%} {name}" for name, share in found["coverage"].items())


def _breakdown(found: Json) -> Iterator[str]:
    received, sent = found["tokens"]["received"], found["tokens"]["sent"]
    yield f"{'≈ tokens':<14}{'received':>10}{'sent':>10}"
    yield from (f"{name:<14}{received[name]:>10,}{sent[name]:>10,}" for name in sent if received[name] or sent[name])
    if found["estimate"] == "partial":
        yield "The estimate is partial: the request has images, files or other parts whose true size is unknown."


def _messages(messages: list[Json]) -> Iterator[str]:
    row = "{:<12}{:<11}{:>8}  {:<12}{}".format
    yield from ("", row("messages", "role", "≈ tokens", "fate", "why")) if messages else ()
    for _, group in groupby(messages, lambda m: (m["fate"], m["why"]) if m["fate"] in _IN_RUNS else m["index"]):
        first, *others = run = list(group)
        numbers = f"{first['index'] + 1}" + (f"-{others[-1]['index'] + 1}" if others else "")
        scores = [message["score"] for message in run if message["score"] is not None]
        score = f" (score {'up to ' * bool(others)}{max(scores):.2f})" if scores else ""
        tokens = sum(message["tokens"] for message in run)
        yield row(numbers, "" if others else first["role"], f"{tokens:,}", first["fate"], plain(first["why"]) + score)
        if first["quotes"]:
            yield f"{'':<12}| {plain(' … '.join(first['quotes']), _QUOTE_LENGTH)}"
