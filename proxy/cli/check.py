"""`contextfold check`."""

import asyncio
import os
import random
import sys
import time
from argparse import Namespace
from collections.abc import Awaitable

from proxy.cli.failure import Failure
from proxy.cli.options import settings_from
from proxy.errors import ProxyError
from proxy.folding.folder import Action
from proxy.inspection.haystack import history, needles
from proxy.inspection.plain import plain
from proxy.inspection.trial import Trial, open_trial
from proxy.inspection.verdict import Verdict
from proxy.settings.schema import Settings
from proxy.tokens.text import tokenizer_for
from proxy.upstream.window import Window

LOST, WRONG = 1, 3  # 2 is any command that could not run
_WINDOWS_DEEP = 4
# Sent whole when the window is unknown, so that the upstream's refusal names it.
_PROBE_TOKENS = 150_000
_ASK_ABOVE_TOKENS = 100_000
_REPLY_TOKENS = 2000
_TICK_SECONDS = 10
_MODELS_SHOWN = 12


def run(arguments: Namespace) -> None:
    settings, key = settings_from(arguments), None
    if name := arguments.key_env:
        key = os.environ.get(name, "").strip()
        if not key or not key.isprintable():
            # The flag's value is left out: it may be the key itself.
            raise Failure("--key-env takes the name of an environment variable that holds the key, on one line.")
    try:
        sys.exit(asyncio.run(_check(arguments, settings, key)))
    except ProxyError as error:
        hint = " Name the variable that holds your key with --key-env." if error.status in (401, 403) else ""
        raise Failure(plain(error.message, 600) + hint) from error
    except ValueError as error:
        raise Failure(str(error)) from error


async def _check(arguments: Namespace, settings: Settings, key: str | None) -> int:
    async with open_trial(settings, key) as trial:
        model = arguments.model or await _only_model(trial)
        if settings.rule_for(model).excluded:
            raise Failure(f"the settings turn folding off for {model}.")
        _say(f"Model: {plain(model)} at {trial.services.providers.for_model(model).upstream.address}")
        window = await _patiently(trial.window(model))
        _say(_window_line(window), *trial.destinations())
        buried = _WINDOWS_DEEP * window.tokens if window else _PROBE_TOKENS
        reply = min(window.tokens // 8, _REPLY_TOKENS) if window else _REPLY_TOKENS // 8
        planted = needles(rng := random.Random())
        _state_cost(len(planted), window.tokens if window else round(1.2 * buried), arguments.yes)
        messages = history(planted, buried, tokenizer_for(model).count, rng)
        _say(f"Planted a date, a code and a rule under ≈{buried:,} tokens.")
        verdicts = []
        for number, needle in enumerate(planted, 1):
            _say(f"[{number}/{len(planted)}] {needle.question}")
            question = {"role": "user", "content": needle.question}
            outcome = await _patiently(trial.ask(model, [*messages, question], reply))
            verdicts.append(verdict := Verdict(needle, outcome))
            _say(f"      {_sizes(verdict)}")
            if outcome.report.action is not Action.COMPACTED:
                raise Failure("the upstream took the whole text, so nothing was folded. Give its window with --window.")
        if (learned := outcome.report.window) != window:
            _say(_window_line(learned))
        return _conclude(verdicts)


async def _only_model(trial: Trial) -> str:
    models = await trial.models()
    if len(models) == 1:
        return models[0]
    listed = ", ".join(map(plain, models[:_MODELS_SHOWN])) + ", …" * (len(models) > _MODELS_SHOWN)
    raise Failure(f"choose a model with --model. The upstream lists {listed or 'none'}.")


def _window_line(window: Window | None) -> str:
    if not window:
        return "Window: unknown. It will be learned from the upstream's refusal."
    return f"Window: {window.tokens:,} tokens (source: {window.source})"


def _state_cost(requests: int, each: int, agreed: bool) -> None:
    _say(f"\nCost: {requests} requests, at most {requests * each:,} tokens in all, replies included.")
    if requests * each > _ASK_ABOVE_TOKENS and not agreed and sys.stdin.isatty():
        _say("A smaller --window, such as 8192, costs less. Go on? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Failure("stopped. Nothing was sent to the model.")


async def _patiently[Result](work: Awaitable[Result]) -> Result:
    task, began = asyncio.ensure_future(work), time.monotonic()
    try:
        while not (await asyncio.wait([task], timeout=_TICK_SECONDS))[0]:
            _say(f"      waiting, {time.monotonic() - began:.0f} s")
        return task.result()
    finally:
        task.cancel()


def _sizes(verdict: Verdict) -> str:
    report, usage = verdict.outcome.report, verdict.outcome.report.reply.usage
    counted = f" (the provider counted {usage.input_tokens:,})" if usage else ""
    return f"sent ≈{report.breakdown.total:,} of ≈{report.original:,} tokens{counted}, {report.total_seconds:.1f} s"


def _conclude(verdicts: list[Verdict]) -> int:
    row = "{:<6}{:<19}{:<19}{:<16}{}".format
    _say("", row("", "planted", "reached the model", "right answer", "the model said"))
    for verdict in verdicts:
        marks = ("yes" if holds else "NO" for holds in (verdict.has_reached, verdict.is_answered))
        _say(row(verdict.needle.name, verdict.needle.value, *marks, plain(verdict.outcome.answer, 60) or "(nothing)"))
    if any(verdict.is_cut_upstream for verdict in verdicts):
        _say("\nFAILED: the upstream counted far fewer tokens than it was sent. Give its true window with --window.")
    elif not all(verdict.has_reached for verdict in verdicts):
        _say("\nFAILED: folding left out what was planted. The window, or planner.pin_share, is too small.")
    elif wrong := [verdict for verdict in verdicts if not verdict.is_answered]:
        _say(f"\nFAILED: all reached the model, but it missed the {' and the '.join(v.needle.name for v in wrong)}.")
        ran_out = any(verdict.outcome.ran_out for verdict in wrong)
        _say(
            "It ran into the check's reply limit."
            if ran_out
            else "The text was in its prompt, so a stronger model may pass."
        )
        return WRONG
    else:
        _say("\nPassed: all reached the model, and it answered correctly.")
        return 0
    return LOST


def _say(*lines: str) -> None:
    print("\n".join(lines), flush=True)
