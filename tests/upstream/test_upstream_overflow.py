import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.upstream.overflow import Overflow, is_stale_thinking, read_overflow

ENTRIES = json.loads(Path(__file__).with_name("overflow-errors.json").read_text())
TOO_LONG = "prompt is too long: 202128 tokens > 200000 maximum"


def encode(value):
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def envelopes(text):
    error = {"message": text}
    return [
        {"error": text},
        {"error": error},
        [{"error": error}],
        {"detail": text},
        {"object": "error", **error},
        {"type": "error", **error},
        {"type": "response.failed", "response": {"error": error}},
        {"choices": [{"delta": {}, "error": error}]},
        {"error": {"message": "Provider returned error", "metadata": {"raw": json.dumps({"error": error})}}},
    ]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry['provider']}-{entry['kind']}")
def test_reported_errors(entry):
    expected = Overflow(entry["window"], entry["prompt_tokens"]) if entry["kind"] == "context_overflow" else None
    body = encode(entry["body"])
    assert read_overflow(entry["status"], body) == expected
    for wrapped in envelopes(body.decode()):
        for status in (entry["status"], 200, 500):
            assert read_overflow(status, encode(wrapped)) == expected, wrapped


@pytest.mark.parametrize(
    ("text", "window", "prompt"),
    [
        ("This model's maximum context length is 8,192 tokens, but you sent more.", 8192, None),
        ("invalid params, context window exceeds limit (2013)", None, None),
        ("Input is too long for requested model.", None, None),
        ("Your request exceeded model token limit: 262144", 262144, None),
        ("The decoder prompt (length 5000) is longer than the maximum model length of 4096.", 4096, 5000),
        ("Input length (9000) exceeds model's maximum context length (8192).", 8192, 9000),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens", 4096, 5000),
        ("Please reduce the length of the messages or completion.", None, None),
        ("litellm.ContextWindowExceededError: " + TOO_LONG.replace(">", "\\u003e"), 200000, 202128),
    ],
)
def test_near_wordings(text, window, prompt):
    assert read_overflow(400, encode(text)) == Overflow(window, prompt)


@pytest.mark.parametrize("quoted", [TOO_LONG, json.dumps({"error": {"message": TOO_LONG}})])
def test_quoted_errors_are_not_errors(quoted):
    for reply in [
        {"choices": [{"message": {"content": quoted}}], "error": None},
        {"choices": [{"delta": {"content": quoted}}]},
        {"type": "response.output_text.delta", "delta": quoted},
        {"type": "response.code_interpreter_call_code.done", "code": quoted},
        {"type": "response.completed", "response": {"error": None, "output": [{"error": quoted}]}},
    ]:
        for body in (encode(reply), encode(reply)[:-2], b"data: " + encode(reply)):
            assert read_overflow(200, body) is None
    invalid = {"detail": [{"msg": "Field required", "input": {"message": quoted}}]}
    assert read_overflow(422, encode(invalid)) is None
    assert read_overflow(400, encode({"message": str(invalid)})) is None


def test_a_clients_negative_reply_limit_is_no_overflow():
    assert read_overflow(400, b"max_tokens must be at least 1, got -1.") is None


def test_stale_thinking():
    text = "messages.1.content.0: this thinking block is bound to a different conversation"
    assert is_stale_thinking(400, encode({"error": {"message": text}}))
    assert not is_stale_thinking(200, encode({"choices": [{"message": {"content": text}}]}))
    assert not is_stale_thinking(400, encode(TOO_LONG))


KEYS = st.sampled_from(["error", "message", "type", "code", "choices", "response", "n_ctx"])
DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.text() | st.just(TOO_LONG), lambda v: st.lists(v) | st.dictionaries(KEYS, v)
)


@given(st.sampled_from([200, 400]), st.binary() | DOCUMENTS.map(encode) | st.just(b"[" * 100_000))
def test_garbage_never_raises(status, body):
    read_overflow(status, body)
    is_stale_thinking(status, body)


PIECES = st.sampled_from(["9" * 5000, "0", "-1", "1e999", "NaN", "\\ud83d", "\0", "٤٠٩٦", '"', "{", " " * 9000])


@settings(max_examples=500)
@given(st.sampled_from(ENTRIES), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), PIECES), max_size=3))
def test_a_damaged_error_gives_sound_figures_or_none(entry, edits):
    text = encode(entry["body"]).decode()
    for share, length, piece in edits:
        start = int(share * len(text))
        text = text[:start] + piece + text[start + length :]
    if overflow := read_overflow(entry["status"], text.encode()):
        assert all(figure is None or 0 < figure < 10**10 for figure in (overflow.window, overflow.prompt_tokens))
