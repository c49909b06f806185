import json

import pytest

from proxy.text.chunks import passages, sentences


def pieces(text, size):
    return [text[start:end] for start, end in passages(text, size)]


@pytest.mark.parametrize(
    "expected",
    [
        ["It rains. ", "Does it? ", "Yes!"],
        ["Bring fruit, e.g. pears, for 3.14 euros. ", "Ask Dr. Wu."],
        ['He said "stop." ', "then he left"],
        ["1. Boil water\n", "2. Add tea"],
        ["Wir kommen am 14. Oktober an. ", "Gut."],
        ["It is on Oct. 14 in room 12. ", "Be early."],
        ["下雨了。", "真的吗？", "对"],
        ["هل وصلت؟ ", "نعم"],
        ["बारिश है। ", "हाँ"],
    ],
)
def test_sentences(expected):
    text = " " + "".join(expected) if expected[0][0] != "1" else "".join(expected)
    assert [text[start:end] for start, end in sentences(text)] == [part.strip() for part in expected]


def test_short_text_is_one_span():
    assert passages("One.\n\nTwo.", 10) == [(0, 10)]
    assert passages("", 10) == []


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (60, ["The first paragraph is here.\n\n", "The second one. It has two sentences."]),
        (30, ["This sentence is longer than the limit. ", "This one is not."]),
        (12, ["今天的天气很好。", "我们去公园散步吧。"]),
        (46, ["Run:\n", "```py\nfirst = 1\n\nsecond = 2\n\nthird = 33\n```\n", "That is all of it."]),
        (70, ["def one():\n    return 1 + 1 + 1\n\n\n", "@cache\ndef two():\n    x = 2\n\n    return x\n"]),
        (
            90,
            [
                "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old line\n+new line\n",
                "@@ -9 +9 @@\n-older line\n+newer line\n",
                "diff --git a/y b/y\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n-old line\n+new line\n",
            ],
        ),
        (
            120,
            [
                "10:00:01 INFO the worker has started up\n",
                '10:00:02 ERROR job lost\nTraceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7\n',
            ],
        ),
        (60, ["____ test_one ____\nassert 1 == 2\n", "____ test_two ____\nassert 2 == 3\n"]),
    ],
)
def test_cuts_at_the_texts_own_boundaries(size, expected):
    assert pieces("".join(expected), size) == expected


def test_log_lines_stay_whole():
    log = "".join(f"2027-01-05 10:00:{n:02} INFO Done. Next job. {'More. ' * (n % 12)}\n" for n in range(60))
    assert all(piece.endswith("\n") for piece in pieces(log, 80))


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {}, {"indent": 2}])
def test_json_is_cut_between_items(style):
    text = json.dumps([{"id": n, "note": "Fine. Really, it is.", "tags": ["a", "b"]} for n in range(40)], **style)
    assert all(piece.lstrip().startswith("{") for piece in pieces(text, 250)[1:])
