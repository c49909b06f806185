"""`contextfold check` against a stand-in model that answers from its prompt alone."""

import io
import random
import re

import pytest
from aiohttp import web
from support.commands import run_command
from support.provider import error

from proxy.inspection.haystack import needles

SOUGHT = {"date": r"launches on ([^.]+)", "code": r"door is ([\w-]+)", "hello": r"with the word (\w+)"}


@pytest.fixture
def check(provider, capsys, tmp_path):
    async def reader(request, seen):
        if seen.tokens + seen.body["max_tokens"] > provider.window:
            return None
        question = seen.text.splitlines()[-1]
        found = next(re.search(pattern, seen.text) for word, pattern in SOUGHT.items() if word in question)
        return await provider.reply(request, seen, f"Well, {found[1]}." if found else "No idea.")

    provider.script = reader
    return lambda *more: run_command(capsys, "check", "--upstream", provider.url, "--data-dir", tmp_path / "d", *more)


def marks(ran):
    return re.findall(r"^(?:date|code|rule) .*? (yes|NO) +(yes|NO) ", ran.out, re.M)


def test_it_passes_within_the_cost_that_it_states_first_and_stores_nothing(check, provider, tmp_path):
    ran = check()
    assert (ran.status, marks(ran)) == (0, [("yes", "yes")] * 3)
    assert "Window: 4,096 tokens (source: upstream)" in ran.out
    assert "For summaries and memories, conversation text goes to" in ran.out
    assert "by meaning with" in ran.out
    stated = re.search(r"Cost: 3 requests, at most ([\d,]+) tokens", ran.out)
    assert stated.start() < ran.out.index("[1/3]")
    assert len(provider.seen) == 3
    assert sum(seen.tokens + seen.body["max_tokens"] for seen in provider.seen) <= int(stated[1].replace(",", ""))
    assert int(re.search(r"of ≈([\d,]+) tokens", ran.out)[1].replace(",", "")) > 4 * 4096
    assert not (tmp_path / "d").exists()


def test_a_wrong_answer_is_told_from_a_lost_fact(check, provider):
    provider.script = lambda request, seen: provider.reply(request, seen, "\x1b[2JNo idea.")
    ran = check()
    assert (ran.status, marks(ran)) == (3, [("yes", "NO")] * 3)
    assert "\x1b" not in ran.out


def test_a_fact_that_folding_leaves_out_fails(check, monkeypatch):
    for name, value in {"PIN_SHARE": 0, "INSERT_TOKENS": 0, "HEADROOM": 0.9}.items():
        monkeypatch.setenv(f"CONTEXTFOLD_PLANNER__{name}", str(value))
    ran = check("--window", 1024)
    assert (ran.status, marks(ran)[2]) == (1, ("NO", "NO"))


def test_an_upstream_that_truncates_in_silence_fails(check, provider):
    async def truncating(request, seen):
        choices = [{"message": {"content": "No idea."}, "finish_reason": "stop"}]
        return web.json_response({"choices": choices, "usage": {"prompt_tokens": 50}})

    provider.script = truncating
    ran = check()
    assert (ran.status, marks(ran)) == (1, [("NO", "NO")] * 3)
    assert "far fewer tokens" in ran.out


def test_an_unknown_window_is_learned(check, provider):
    provider.listed = []
    ran = check("--model", "model")
    assert ran.status == 0
    assert ran.out.index("Window: unknown") < ran.out.index("Window: 4,096 tokens (source: learned)")


def test_a_text_that_was_not_folded_proves_nothing(check, provider):
    provider.listed, provider.window = [], 1_000_000
    ran = check("--model", "model")
    assert (ran.status, len(provider.seen)) == (2, 1)
    assert "--window" in ran.err


def test_a_person_is_asked_before_a_costly_check(check, provider, monkeypatch):
    monkeypatch.setattr("sys.stdin", keyboard := io.StringIO("n\n"))
    keyboard.isatty = lambda: True
    provider.window = 128_000
    assert (check().status, provider.seen) == (2, [])


def test_the_key_goes_only_when_it_is_named(check, provider, monkeypatch):
    async def guarded(request, seen, reader=provider.script):
        is_known = request.headers.get("Authorization") == "Bearer sk-mine"
        return await reader(request, seen) if is_known else error(401, "Bad key.")

    provider.script = guarded
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    refused = check()
    assert refused.status == 2
    assert "Bad key." in refused.err
    assert "--key-env" in refused.err
    assert check("--key-env", "OPENAI_API_KEY").status == 0
    assert "sk-mine" not in check("--key-env", "sk-mine").err


def test_a_teams_settings_need_no_client_key(check, provider, tmp_path):
    config = tmp_path / "team.toml"
    config.write_text('[access]\nupstream_key = "sk-held"\nkeys = { webui = "a-long-client-key" }')
    assert check("--config", config).status == 0
    assert provider.last.headers["Authorization"] == "Bearer sk-held"


def test_what_stops_the_check_is_named(check, provider):
    provider.listed = ["one", "two"]
    assert "--model. The upstream lists one, two." in check().err
    provider.stop()
    ran = check("--model", "one", "--window", 1024)
    assert ran.status == 2
    assert "connection refused" in ran.err


def test_answers_count_in_the_forms_that_models_write():
    date, code, rule = needles(random.Random(1))
    day, month, year = date.value.split()
    assert all(map(date.is_answered_by, (date.value, f"{month} {day}, {year}", f"the {day}th of {month}")))
    assert not any(map(date.is_answered_by, (f"{month} {year}", f"{int(day) + 1} {month} {year}")))
    assert code.is_answered_by(code.value.replace("-", "\N{NON-BREAKING HYPHEN}"))
    assert rule.is_answered_by(f"Hello! **{rule.value.title()}**.")
    assert not rule.is_answered_by(f"{rule.value} is a word.")


def test_a_separate_memory_model_is_named_here_and_at_the_start(check, start_process, provider, monkeypatch):
    assert "For memories" not in check().out
    monkeypatch.setenv("CONTEXTFOLD_MEMORY__URL", provider.url)
    monkeypatch.setenv("CONTEXTFOLD_MEMORY__MODEL", "small")
    line = f"For memories, it goes instead to small at {provider.url}"
    assert line in check().out
    assert line in start_process(env={"CONTEXTFOLD_WRITER__ENABLED": "true"}).log
