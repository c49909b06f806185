from support.histories import chatter, user
from support.proxy import wait_for
from support.vectors import settle

HISTORY, QUESTION = chatter(10_000), "Which furry canine companion shares our household nowadays?"


def test_a_message_that_keywords_miss_comes_back_by_its_meaning(start_proxy, provider, embeddings):
    start_proxy().chat([*HISTORY, user(QUESTION)], {"X-Context-User": "by keywords"})
    missed = next(each["content"] for each in HISTORY[100::2] if each["content"] not in provider.last.text)
    embeddings.vectors = {missed: "dog", QUESTION: "dog"}
    proxy = start_proxy(vectors=embeddings.settings(key="sk-embedder"))
    proxy.chat([*HISTORY, user("Hello again.")])
    wait_for(lambda: missed in embeddings.texts)
    settle(proxy.services.vectors)
    start_proxy(vectors=embeddings.settings(key="sk-embedder")).chat([*HISTORY, user(QUESTION)])
    assert missed in provider.last.text
    assert {headers["Authorization"] for headers in embeddings.headers} == {"Bearer sk-embedder"}


def test_a_long_chat_goes_on_when_the_embedder_is_down(start_proxy, embeddings):
    embeddings.stop()
    proxy = start_proxy(vectors=embeddings.settings())
    reply = proxy.chat([*HISTORY, user(QUESTION)])
    assert (reply.status_code, reply.headers["X-Context-Action"]) == (200, "compacted")
    assert proxy.http.get("/health").json()["vectors"]["search"] == "lexical"
