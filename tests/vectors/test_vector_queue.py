from support.provider import error
from support.proxy import wait_for
from support.vectors import ANNA, BEN, Gate, has, settle


def test_texts_are_embedded_in_order_and_conversations_take_turns(vectors, embeddings):
    embeddings.script = gate = Gate("word0")
    long, version = [f"word{n}" for n in range(200)], vectors.version
    vectors.want(ANNA, "long", long)
    gate.wait_until_reached()
    vectors.want(BEN, "short", ["green hill"])
    gate.open()
    settle(vectors)
    assert [text for text in embeddings.texts if text != "green hill"] == long
    assert embeddings.texts.index("green hill") < 100
    assert vectors.version > version


def test_a_new_conversation_catches_up_before_older_ones_go_on(vectors, embeddings):
    embeddings.script = gate = Gate("old100")
    vectors.want(ANNA, "old", [f"old{n}" for n in range(200)])
    gate.wait_until_reached()
    vectors.want(BEN, "new", new := [f"new{n}" for n in range(90)])
    gate.open()
    settle(vectors)
    start = embeddings.texts.index("new0")
    assert embeddings.texts[start : start + 90] == new


def test_a_question_does_not_wait_behind_the_queue(vectors, embeddings):
    embeddings.script = gate = Gate("slow")
    vectors.want(ANNA, "chat", ["slow"])
    gate.wait_until_reached()
    assert vectors.query("boat") is not None
    assert vectors.status()["waiting"] == 1
    gate.open()


def test_a_late_answer_is_not_waited_for_but_is_kept(start_vectors, embeddings):
    vectors = start_vectors(**embeddings.settings(query_ms=200))
    wait_for(lambda: vectors.query("warm") is not None)
    embeddings.script = gate = Gate("slow")
    assert vectors.query("slow") is None
    gate.wait_until_reached()
    assert vectors.query("meanwhile") is None
    gate.open()
    wait_for(lambda: vectors.query("slow") is not None)
    assert embeddings.texts.count("slow") == 1
    assert "meanwhile" not in embeddings.texts


def test_a_full_queue_says_so_and_takes_the_texts_later(start_vectors, embeddings):
    vectors = start_vectors(**embeddings.settings(queue_mb=1))
    embeddings.script = gate = Gate("slow")
    assert vectors.want(ANNA, "chat", ["slow", "x" * (2 << 20)])
    assert not vectors.want(BEN, "chat", ["green hill"])
    gate.open()
    wait_for(lambda: vectors.want(BEN, "chat", ["green hill"]))
    settle(vectors)
    assert has(vectors, "green hill", caller=BEN) == [True]


def test_forgetting_makes_room_in_the_queue(start_vectors, embeddings):
    vectors = start_vectors(**embeddings.settings(queue_mb=1))
    embeddings.script = gate = Gate("slow")
    vectors.want(ANNA, "chat", ["slow", "x" * (2 << 20)])
    vectors.forget(ANNA.owner)
    assert vectors.want(BEN, "chat", ["green hill"])
    gate.open()


def test_queued_texts_wait_out_an_outage(vectors, embeddings):
    async def busy(request, body):
        return error(429, "Slow down.")

    vectors.query("warm")
    embeddings.script = busy
    vectors.want(ANNA, "chat", ["red boat"])
    wait_for(lambda: "429" in vectors.status().get("problem", ""))
    assert (vectors.status()["search"], vectors.query("boat")) == ("lexical", None)
    embeddings.script = None
    settle(vectors)
    assert has(vectors, "red boat") == [True]
    assert vectors.status()["search"] == "hybrid"


def test_when_off_nothing_is_asked_or_stored(start_vectors, embeddings):
    vectors = start_vectors(**embeddings.settings(enabled=False, image_format="input"))
    vectors.want(ANNA, "chat", ["red boat"])
    assert (vectors.model, vectors.knows("the boat"), vectors.sees_images) == ("", False, False)
    assert [vectors.query("boat"), *vectors.embed(ANNA, "chat", ["boat"])] == [None, None]
    assert vectors.status() == {"search": "lexical", "state": "off"}
    assert embeddings.requests == []
