from concurrent.futures import ThreadPoolExecutor
from zlib import crc32

import pytest

from proxy.text.memo import WordMemo
from proxy.text.terms import term_ids


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Running dogs", "run dog"),
        ("went bought children", "go buy child"),
        ("the kettle of my aunt", "kettle aunt"),
        ("Anna’s", "anna"),
        ("l'hôtel", "hotel"),
        ("книгами", "книга"),
        ("ёлка", "елка"),
        ("الكتاب", "كتاب"),
        ("लड़कों", "लड़के"),
        ("δρόμος", "δρόμου"),
        ("ＬＥＡＦ－７", "leaf-7"),
        ("cafe\u0301", "café"),
        ("İstanbul", "istanbul"),
        ("٤٢", "42"),
    ],
)
def test_forms_of_a_word_meet(one, other):
    assert term_ids(one) == term_ids(other) != []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("parse_args()", "parse args"),
        ("src/foo/bar.py", "foo bar.py"),
        ("camelCase", "camel case camelcase"),
        ("HTTPServer", "http server"),
        ("LEAF-7", "leaf 7"),
        ("我们住在北京饭店。", "北京饭店"),
        ("编号是YE-7吧", "YE-7"),
        ("서울에서", "서울"),
        ("ฉันชอบกาแฟมาก", "กาแฟ"),
    ],
)
def test_parts_are_searchable(text, query):
    assert set() < set(term_ids(query)) <= set(term_ids(text))


def test_an_identifier_also_gives_its_whole():
    assert term_ids("parse_args") == [*term_ids("parse args"), crc32(b"parse_args")]


@pytest.mark.parametrize("word", ["die", "war", "son", "hat", "pour", "jest", "Mia", "may", "US", "猫", "हिन्दी"])
def test_content_words_are_one_term(word):
    assert len(term_ids(word)) == 1


def test_threads_agree():
    texts = [" ".join(f"walk{chr(97 + n)}{chr(97 + k)}rking" for k in range(26)) for n in range(26)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(term_ids, texts)) == [term_ids(text.replace("rking", "rked")) for text in texts]


def test_the_memo_is_bounded():
    memo = WordMemo(len, capacity=3)
    assert [memo["x" * size] for size in range(100)] == list(range(100))
    assert len(memo) <= 3
    assert "x" * 99 not in memo
