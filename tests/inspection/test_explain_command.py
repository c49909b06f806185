"""`contextfold explain`."""

import io
import json
import os
import socket
import subprocess

import pytest
from support.commands import run_command
from support.histories import assistant, chatter, prose, step, system, user
from support.proxy import COMMAND

RULE, CODE = "Always answer in British English.", "My booking code is QX-4471."
FACT = "My sister Zoë keeps bees on her allotment."
MESSAGES = [
    system("Be brief."),
    *(user(RULE), assistant("Gladly."), *chatter(2000)),
    *(user(CODE), assistant("Noted."), *chatter(2000, 1)),
    *(user(FACT), assistant("Lovely."), *chatter(5000, 2)),
    user("Which animals does my sister keep on the allotment?"),
]
BODY = {"model": "model", "messages": MESSAGES}


@pytest.fixture
def explain(capsys, tmp_path):
    def run(saved, *flags):
        (path := tmp_path / "saved.json").write_bytes(saved if isinstance(saved, bytes) else json.dumps(saved).encode())
        return run_command(capsys, "explain", path, "--data-dir", tmp_path / "unused", *flags)

    return run


@pytest.fixture
def explained(explain):
    return lambda saved, *flags: json.loads(explain(saved, "--json", *(flags or ("--window", 4096))).out)


def test_it_says_what_the_proxy_then_does(explained, start_proxy, provider):
    found, reply = explained(BODY), start_proxy().chat(MESSAGES)
    for name, tokens in found["tokens"]["sent"].items():
        assert tokens == int(reply.headers.get(f"X-Context-Tokens-{name}", 0))
    assert found["digest"] in provider.last.text
    assert [message["index"] for message in found["messages"]] == list(range(len(MESSAGES)))
    for message in found["messages"]:
        read = [MESSAGES[message["index"]]["content"]] if message["fate"] == "kept" else message["quotes"]
        assert all(text in provider.last.text for text in read)


def test_each_fate_has_its_reason(explained):
    fates = {MESSAGES[m["index"]]["content"]: (m["fate"], m["why"]) for m in explained(BODY)["messages"]}
    assert fates[RULE] == ("quoted", "a rule from the user")
    assert fates[CODE] == ("quoted", "a code from the user")
    assert fates[FACT][0] == "recalled"
    assert "allotment" in fates[FACT][1]
    assert fates[MESSAGES[-1]["content"]] == ("kept", "the current request")
    assert "summarised" in {fate for fate, _ in fates.values()}


def test_it_needs_no_network_and_no_database(explain, monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "socket", None)
    assert "Window: 128,000 tokens (source: catalog)" in explain(BODY, "--model", "gpt-4o").out
    assert "Give --window" in explain(BODY, "--upstream", "http://127.0.0.1:1/v1").out
    assert "Action: compacted" in explain(BODY, "--window", 4096).out
    assert not (tmp_path / "unused").exists()


def test_the_text_shows_quotes_and_no_escape_sequences(explain):
    messages = [user(f"Always use \x1b[31mred \ud83d ink. {RULE}"), *MESSAGES[2:]]
    out = explain({"messages": messages}, "--window", 4096).out
    assert f"| {FACT}" in out
    assert "Always use [31mred" in out


def test_a_clipped_result_and_a_refusal(explained):
    clipped = explained({"messages": [user("Read the log."), *step("call_1", prose(9000))]})["messages"][-1]
    assert (clipped["fate"], clipped["role"]) == ("clipped", "tool")
    refused = explained({"messages": [system(prose(5000)), user("Hi")]})
    assert refused["action"] == "refused"
    assert "Shorten the system prompt" in refused["why"]


def test_history_that_the_provider_holds_is_not_planned(explained):
    found = explained({"input": MESSAGES, "previous_response_id": "resp_1"})
    assert (found["api"], found["action"], found["estimate"]) == ("responses", "passthrough", "partial")


def test_a_mistyped_role_or_limit_is_pointed_out(explain):
    out = explain({"messages": [{"role": "User", "content": "Hi"}], "max_tokens": "100"}, "--window", 4096).out
    assert "Note: The role 'User' is unknown" in out
    assert "Note: max_tokens is not a positive whole number" in out
    assert "Note:" not in explain(BODY, "--window", 4096).out


def exported_chat(messages):
    tree = {str(n): message | {"parentId": str(n - 1) if n else None} for n, message in enumerate(messages)}
    tree["retried"] = user("Another branch.") | {"parentId": "3"}
    return {"chat": {"history": {"messages": tree, "currentId": str(len(messages) - 1)}, "messages": []}}


TEXT = json.dumps(BODY, indent=2, ensure_ascii=False)
FORMS = {
    "Notepad": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": TEXT.encode("utf-16"),
    "list": MESSAGES,
    "batch line": {"custom_id": "1", "url": "/v1/chat/completions", "body": BODY},
    "logged call": {"body": TEXT},
    "Open WebUI": [exported_chat([*MESSAGES, assistant("Bees.")])],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_result(explained, form):
    flags = ("--window", 4096, "--model", "model")
    assert explained(FORMS[form], *flags) == explained(BODY, *flags)


def test_standard_input(explained, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert json.loads(run_command(capsys, "explain", "-", "--json", "--window", 4096).out) == explained(BODY)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"messages": [\n{"role": "user",}]}', "line 2"),
        (b"{}\n{}", "more than one value"),
        (TEXT.encode("cp1252"), "Save it as UTF-8"),
        (b"[" * 100_000, "cannot be read"),
        ({"choices": []}, 'a request with "messages" or "input"'),
        ({"messages": "Hi"}, "must be a list"),
        ({"messages": [user("Hi"), 3]}, "messages[1]"),
        ([exported_chat(MESSAGES[:5])] * 2, "2 chats"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(explain, saved, cause):
    ran = explain(saved)
    assert (ran.status, ran.out) == (2, "")
    assert "saved.json: " in ran.err
    assert cause in ran.err


def test_a_terminal_without_unicode_gets_the_whole_report(tmp_path):
    (file := tmp_path / "request.json").write_text('[{"role": "user", "content": "Hello"}]')
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([COMMAND, "explain", file, "--window", "2048"], env=env, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"") and b"kept" in done.stdout
