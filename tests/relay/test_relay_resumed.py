"""A body that goes on from an earlier one is read just as it would be on its own."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.histories import assistant, chatter, prose, tool, user

from proxy.errors import ProxyError
from proxy.wire.body import parse_object
from proxy.wire.resumed import Histories

LONG = [user(prose(5000)), assistant('] } " \\ 你好')]
STYLES = [{}, {"indent": 2}, {"separators": (",", ":"), "ensure_ascii": False}, {"sort_keys": True}]


def outcome(parse):
    try:
        return parse()
    except ProxyError as error:
        return error.status


@given(st.sampled_from(STYLES), st.data())
def test_any_edit_near_the_end_parses_as_json_does(style, data):
    def encoded(messages):
        return json.dumps({"model": "m", "messages": messages, "tools": [tool("a")]}, **style).encode()

    histories = Histories(1 << 20)
    histories.parse(encoded(LONG), "messages", str)
    raw = bytearray(encoded(LONG + data.draw(st.lists(st.sampled_from([user("\n"), assistant("]"), 7]), max_size=3))))
    start = raw.index(b"assistant") + data.draw(st.integers(0, 150))
    raw[start : start + data.draw(st.integers(0, 2))] = data.draw(st.text(',]}[{" x', max_size=2)).encode()
    resumed = outcome(lambda: histories.parse(bytes(raw), "messages", str)[0])
    assert resumed == outcome(lambda: parse_object(bytes(raw)))


@pytest.mark.parametrize(("owner", "is_shared"), [("ana", True), ("bo", False)])
def test_only_the_same_owner_reuses_what_was_parsed(owner, is_shared):
    histories = Histories(1 << 20)
    first, _ = histories.parse(json.dumps({"messages": LONG}).encode(), "messages", lambda: "ana")
    longer = json.dumps({"seed": 1, "messages": [*LONG, user("And?")]}).encode()
    second, _ = histories.parse(longer, "messages", lambda: owner)
    assert (second["messages"][0] is first["messages"][0]) == is_shared


def test_branches_and_other_models_are_counted_as_by_a_proxy_that_saw_nothing(start_proxy):
    proxy, trunk = start_proxy(), [*chatter(9000), user("第一个问题")]
    requests = [
        (trunk, "model"),
        ([*trunk, assistant("Yes."), user("Why?")], "model"),
        ([*trunk, assistant("Yes."), user("Why?")], "gpt-4"),
        ([*trunk, assistant(prose(90)), user("How?")], "model"),
        (trunk, "model"),
    ]
    for number, (history, model) in enumerate(requests):
        replies = (proxy.chat(history, who, model=model) for who in (None, {"X-Context-User": f"new{number}"}))
        known, fresh = (reply.headers["X-Context-Tokens-Original"] for reply in replies)
        assert known == fresh
