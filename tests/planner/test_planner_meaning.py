"""Vectors find what keywords miss, once they are ready."""

import pytest
from support.embeddings import Embeddings
from support.histories import assistant, chatter, user
from support.proxy import wait_for

FACT = "Then the puppy swallowed a marble."
HISTORY = [*chatter(9000), user("Tell me more."), assistant(FACT), *chatter(9000, 1)]
QUESTION = user("What did my dog eat?")


@pytest.fixture
def embeddings(stopping):
    embeddings = stopping(Embeddings())
    embeddings.alike("puppy", "dog")
    embeddings.alike("swallowed", "eat")
    return embeddings


def recalled(provider):
    return provider.last.items[-1]["content"]


def test_a_paraphrase_is_recalled_by_meaning_after_a_restart_too(provider, start_proxy, embeddings):
    proxy = start_proxy(vectors=embeddings.settings())
    proxy.chat([*HISTORY, user("What did my dog eat today?")])
    assert FACT not in recalled(provider)
    wait_for(lambda: FACT in embeddings.texts and not proxy.http.get("/health").json()["vectors"]["waiting"])
    proxy.stop()

    start_proxy(vectors=embeddings.settings()).chat([*HISTORY, QUESTION])
    assert FACT in recalled(provider) and embeddings.texts.count(FACT) == 1


def test_a_short_chat_is_not_embedded(start_proxy, embeddings):
    proxy = start_proxy(vectors=embeddings.settings())
    proxy.chat([user(FACT), assistant("Oh dear."), QUESTION])
    proxy.stop()
    assert embeddings.texts == []


def test_a_question_about_me_puts_my_own_words_before_the_assistants(provider, start_proxy):
    mine, history = "The canal route was muddy.", chatter(5000)
    for n in range(24):
        history += [*chatter(600, n + 3), user(mine if n == 12 else "More."), assistant("Oh.")]
        history += [*chatter(600, n + 30), user("More."), assistant(f"Canal route {n}.")]
    proxy = start_proxy(planner={"insert_tokens": 150})
    proxy.chat([*history, *chatter(9000, 2), user("Which canal route did I take?")])
    assert mine in recalled(provider)


def test_a_match_that_stands_out_does_not_keep_weak_ones_away(provider, start_proxy, embeddings):
    weak = [f"Her {thing} came before all that." for thing in ("degree", "course", "stint", "break", "trip", "job")]
    history = [*chatter(3000), user("I started my current job at Novatech in 2019."), assistant("Oh.")]
    for n, sentence in enumerate(weak):
        history += [*chatter(2000, n + 3), user(sentence), assistant("Oh.")]
    history += chatter(9000, 2)
    proxy = start_proxy(vectors=embeddings.settings())
    proxy.chat([*history, user("Thanks.")])
    wait_for(lambda: "Oh." in embeddings.texts and not proxy.http.get("/health").json()["vectors"]["waiting"])
    proxy.stop()

    question = user("How long had I worked before I started my current job at Novatech?")
    start_proxy(vectors=embeddings.settings()).chat([*history, question])
    assert [sentence for sentence in weak if sentence not in recalled(provider)] == []
