"""`contextfold memories`, beside a running proxy."""

import io
import json
import sys

import pytest
from support.memories import Person
from support.proxy import KEY

from proxy.cli.main import main

BERLIN, LISBON = "I live in Berlin.", "I live in Lisbon."
OPEN_WEBUI = [
    {"id": "a", "user_id": "u", "type": "user", "path": None, "content": "Ich wohne in Köln.", "meta": None}
    | {"created_at": 1700000000, "updated_at": 1700000100},
    {"id": "b", "type": "context", "content": "My password is hunter2", "created_at": 1700000000},
]


@pytest.fixture
def command(tmp_path, storage, monkeypatch, capsys):
    """Returns what was printed: parsed with --json, and the message of a failure."""
    for name, value in storage.items():
        monkeypatch.setenv(f"CONTEXTFOLD_STORAGE__{name.upper()}", value)

    def run(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["contextfold", "memories", *map(str, words), f"--data-dir={tmp_path}/data"])
        if fails:
            with pytest.raises(SystemExit, match="2"):
                main()
            return capsys.readouterr().err
        main()
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in words else printed

    return run


def test_commands_act_on_a_running_proxy(command, ann, model, monkeypatch):
    assert "--key" in command("add", "--user", "ann", BERLIN, fails=True)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"Bearer {KEY}\r\n"))
    memory = command("add", "--user", "ann", "--key", "-", "--json", *BERLIN.split())["id"]
    ann.say("Where do I live?")
    assert BERLIN in model.chat.text
    command("edit", memory, LISBON)
    ann.say("Where do I live?")
    assert LISBON in model.chat.text and BERLIN not in model.chat.text
    assert command("list", "--json")["data"] == command("search", "lisbon", "--json")["data"] == ann.listed()
    assert BERLIN in command("history", memory) and "not a summary" in command("restore", memory, fails=True)
    command("delete", memory)
    assert ann.contents() == [] and "no memory" in command("delete", memory, fails=True)


def test_a_user_is_never_guessed_among_several(command, ann):
    ann.add(BERLIN), Person(ann.proxy, Authorization="Bearer sk-other").add(LISBON)
    assert "several users" in command("delete", "--all", "--user", "ann", fails=True)
    assert [owner["memories"] for owner in command("users", "--json")["data"]] == [1, 1]
    assert command("delete", "--all", "--key", "sk-other", "--json")["count"] == 1 and ann.contents() == [BERLIN]


def test_an_export_comes_back_whole_and_twice_changes_nothing(command, start_learning, model, tmp_path):
    ann, file = start_learning(merge_after=4, merge_age_days=0, merge_similarity=0.5), tmp_path / "memories.json"
    ann.call("PATCH", f"/{ann.add(BERLIN)}", {"content": LISBON, "standing": True})
    for name in ("Ada", "Bo", "Cy"):
        ann.add(f"I teach piano to {name}.")
    model.answers["summaries"] = [{"group": 1, "text": "I teach piano to Ada, Bo and Cy."}]
    ann.say("I row.")
    command("export", file)
    bob, to_bob = Person(ann.proxy, "bob"), ("import", file, "--user", "bob", "--key", KEY, "--json")
    assert command(*to_bob)["added"] == 6 and file.stat().st_mode & 0o077 == 0
    first, fields = bob.listed(), ("content", "standing", "source", "created_at", "updated_at")
    assert sorted([m[f] for f in fields] for m in first) == sorted([m[f] for f in fields] for m in ann.listed())
    assert len(first) == 3 and bob.history(bob.listed(query="Lisbon")[0]["id"]) == [LISBON, BERLIN]
    assert command(*to_bob) == {"added": 0, "known": 6, "refused": []} and bob.listed() == first
    assert len(bob.call("POST", f"/{bob.listed(query='piano')[0]['id']}/restore").json()["data"]) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_open_webuis_list(command, ann, tmp_path, encoding):
    (file := tmp_path / "list.json").write_text(json.dumps(OPEN_WEBUI, ensure_ascii=False), encoding)
    assert "memory 2: This looks like a password" in command("import", file, "--user", "ann", "--key", KEY)
    (memory,) = ann.listed()
    assert (memory["content"], memory["source"], memory["updated_at"]) == ("Ich wohne in Köln.", "import", 1700000100)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("content\nI row.", "not JSON"),
        ('{"detail": "401"}', "neither"),
        ('[{"content": "I row."}, {}]', "memory 2, content"),
    ],
)
def test_a_bad_file_imports_nothing(command, ann, tmp_path, text, cause):
    (file := tmp_path / "list.json").write_text(text)
    assert cause in command("import", file, "--user", "ann", "--key", KEY, fails=True) and ann.contents() == []


def test_moving_every_user_to_a_new_key(command, ann):
    ann.call("PATCH", f"/{ann.add(BERLIN)}", {"content": LISBON})
    Person(ann.proxy, "bob").add("I row.")
    new = Person(ann.proxy, Authorization="Bearer sk-new")
    new.add("I ski.")
    assert command("move", "--key", KEY, "--to-key", "sk-new", "--json") == {"moved": 2, "users": 2}
    assert ann.contents() == [] and new.contents() == [LISBON, "I ski."]
    assert new.history(new.listed()[0]["id"]) == [LISBON, BERLIN]
    assert "there already" in command("move", "--key", "sk-new", "--to-key", "sk-new", fails=True)


def test_an_empty_name_is_not_the_only_user(command, ann):
    ann.add(BERLIN)
    assert "--user is empty" in command("delete", "--all", "--user", "", fails=True)
    assert "--user is empty" in command("move", "--user", "", "--key", KEY, "--to-key", "sk-new", fails=True)
    assert ann.contents() == [BERLIN]


def test_an_export_overwrites_no_file(command, ann, tmp_path):
    ann.add(BERLIN)
    (file := tmp_path / "backup.json").write_text("older")
    assert "exists" in command("export", file, fails=True) and file.read_text() == "older"
