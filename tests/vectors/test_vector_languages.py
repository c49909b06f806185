import pytest
from support.vectors import ANNA, has, settle

from proxy.vectors.language import PROBES, is_english, is_foreign

ENGLISH = [
    "When did Caroline go to the support group?",
    "Melanie's kids?",
    "What did José say about the café in Zürich?",
    "Did my son come to die Mauer with me?",
    "What does 谢谢 mean and how is it used?",
    "Is José in town?",
    "best pizza nearby",
    "a war movie",
    "no",
]
FOREIGN = [
    "你好，帮我找一家评分高的餐馆。",
    "帮我看看 Python 的 import 错误",
    "Когда я ездил в Париж?",
    "Wann war ich in Berlin?",
    "Was hat sie am Montag gesagt?",
    "¿Cuándo fui a Madrid?",
    "Qu'est-ce que j'ai dit sur le projet ?",
    "Dove sono andato in vacanza?",
    "Wat is de naam van mijn hond?",
    "Qual é o nome do meu cachorro?",
    "Siapa nama anjing saya yang baru?",
    "昨日何を食べましたか",
    "मेरे कुत्ते का नाम क्या है",
    "ما اسم كلبي؟",
    "Vad heter min hund och när fick jag den?",
]


@pytest.mark.parametrize("text", ENGLISH)
def test_english(text):
    assert is_english(text)
    assert not is_foreign(text)


@pytest.mark.parametrize("text", FOREIGN)
def test_other_languages(text):
    assert not is_english(text)
    assert is_foreign(text)


def test_a_language_without_a_word_list_is_not_taken_for_english():
    assert not is_english("Jina langu ni nani na ninaishi wapi sasa hivi")


def test_code_is_not_foreign():
    assert not is_foreign("def load(path): rows = json.loads(path.read_text()); return sorted(rows, key=len)")


def test_a_model_that_fails_the_translations_is_kept_to_english(start_vectors, embeddings):
    vectors = start_vectors(**embeddings.settings(multilingual=None))
    vectors.want(ANNA, "chat", [ENGLISH[0], FOREIGN[0]])
    settle(vectors)
    assert (vectors.knows(ENGLISH[0]), vectors.knows(FOREIGN[0])) == (True, False)
    assert has(vectors, ENGLISH[0], FOREIGN[0]) == [True, False]


def test_a_model_that_matches_the_translations_gets_every_language(start_vectors, embeddings):
    embeddings.vectors |= {text: PROBES[index % 4] for index, text in enumerate(PROBES)}
    vectors = start_vectors(**embeddings.settings(multilingual=None))
    vectors.want(ANNA, "chat", FOREIGN)
    settle(vectors)
    assert all(map(vectors.knows, FOREIGN))
    assert all(has(vectors, *FOREIGN))
