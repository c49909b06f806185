import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.text import chunks, code, cues, terms

FRAGMENTS = [
    *" \n\r\t\0.,?。İ中\u0301\ud800１",
    *["\n\n", "```\n", "def f", "@@ ", '{"a":1},', "Never use ", "14 May", "LEAF-7", "a/b.py", "ERROR ", "Ann ", "《"],
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=50).map("".join)


def check(text, size):
    spans = chunks.passages(text, size)
    assert [0, *(end for _, end in spans)] == [*(start for start, _ in spans), len(text)]
    assert all(0 < end - start <= 2 * size for start, end in spans)

    sentences = [text[start:end] for start, end in chunks.sentences(text)]
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())

    assert all(0 <= term < 2**32 for term in terms.term_ids(text))
    for marked in cues.marked_sentences(text):
        assert marked.cues
        assert all(value and value in text[marked.start : marked.end] for value in marked.values)
    assert all(value in text and 0 < len(value) <= 60 for value in cues.values(text))
    assert 0 <= cues.question_share(text) <= 1

    assert all(name in text and 5 <= len(name) <= 120 for name in code.identifiers(text))
    assert all(start < end and "\n" not in text[start:end] for start, end in code.trouble_lines(text))
    assert code.failed(text) in (True, False)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(texts, st.integers(1, 80))
def test_invariants_hold_for_any_text(text, size):
    check(text, size)


@pytest.mark.parametrize("unit", [" ", "a", "\n", "1", "a.", "a/", "1,", "never ", "中", "\u0301\u0316", "```\n"])
def test_invariants_hold_for_monotonous_text(unit):
    check(unit * (20_000 // len(unit)), 320)
