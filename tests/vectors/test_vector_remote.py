import base64

import numpy as np
import pytest
from aiohttp import web
from pydantic import ValidationError
from support.provider import error
from support.proxy import wait_for
from support.vectors import ANNA, has, settle

from proxy.settings.vectors import VectorSettings

IMAGE = b"the bytes of a picture"
DATA_URL = "data:image/png;base64," + base64.b64encode(IMAGE).decode()


def test_the_request_has_the_key_model_length_and_prefixes(start_vectors, embeddings, notes):
    chosen = embeddings.settings(key=" sk-own\n", dimensions=256, query_prefix="query: ", passage_prefix="passage:")
    vectors = start_vectors(**chosen)
    vectors.query("boat")
    vectors.embed(ANNA, "chat", ["red boat"])
    assert embeddings.texts == ["query: boat", "passage: red boat"]
    assert embeddings.requests[-1] == {"model": "stand-in", "dimensions": 256, "input": ["passage: red boat"]}
    assert embeddings.headers[-1]["Authorization"] == "Bearer sk-own"
    assert [note.input_tokens for note in notes if note.kind == "call"] == [3]
    assert f"{embeddings.url}. Conversation text is sent there" in vectors.describe()


def test_answers_may_be_out_of_order_and_in_base64(vectors, embeddings):
    async def shuffled(request, body):
        rows = [embeddings.vector(text).astype("<f4").tobytes() for text in body["input"]]
        data = [{"index": index, "embedding": base64.b64encode(row).decode()} for index, row in enumerate(rows)]
        return web.json_response({"data": data[::-1]})

    boat = vectors.query("boat")
    embeddings.script = shuffled
    assert np.array(vectors.embed(ANNA, "chat", ["boat", "hill"])) @ boat == pytest.approx([1, 0], abs=0.2)


@pytest.mark.parametrize(
    "text", ["<html>", "[]", '{"data": []}', '{"data": [{"embedding": [[1, 2]]}]}', '{"data": [{"embedding": null}]}']
)
def test_an_answer_of_the_wrong_shape_is_reported(start_vectors, embeddings, text):
    async def wrong(request, body):
        return web.Response(text=text)

    embeddings.script = wrong
    vectors = start_vectors(**embeddings.settings())
    assert vectors.embed(ANNA, "chat", ["boat"]) == [None]
    assert "one embedding for each input" in vectors.status()["problem"]


def test_a_bad_key_is_named_but_never_quoted(start_vectors, embeddings, caplog):
    async def refuse(request, body):
        return error(401, "Incorrect API key provided: sk-own")

    embeddings.script = refuse
    vectors = start_vectors(**embeddings.settings(key="sk-own"))
    assert "vectors.key" in wait_for(lambda: vectors.status().get("problem"))
    assert "sk-own" not in f"{vectors.status()} {vectors.describe()} {vectors.model} {caplog.text}"


def test_a_server_that_is_gone_leaves_search_to_keywords(vectors, embeddings):
    vectors.query("warm")
    embeddings.stop()
    assert vectors.query("boat") is None
    assert vectors.status()["search"] == "lexical"


@pytest.mark.parametrize("status", [400, 413, 500])
def test_a_refused_text_is_shortened_or_skipped_and_holds_up_no_other(vectors, embeddings, notes, status):
    async def picky(request, body):
        is_refused = any(len(text) > 500 or "poison" in text for text in body["input"])
        return error(status, "Input is too large.") if is_refused else None

    embeddings.script, embeddings.vectors["nothing"] = picky, [0]
    texts = ["red boat", "long " * 300, "poison", "nothing", "green hill"]
    vectors.want(ANNA, "chat", texts)
    settle(vectors)
    assert has(vectors, *texts) == [True, True, False, False, True]
    assert [note.count for note in notes if note.failure] == [2]


def test_odd_texts_do_no_harm(vectors):
    texts = ["", " \n", "half \ud83d of a pair", "nul \x00 byte", "x" * 1_000_000]
    assert [each is not None for each in vectors.embed(ANNA, "chat", texts)] == [False, False, True, True, True]
    assert vectors.query("") is None
    assert vectors.query("half \ud83d") is not None


@pytest.mark.parametrize("image_format", ["input", "messages"])
def test_a_question_matches_an_image(start_vectors, embeddings, image_format):
    vectors = start_vectors(**embeddings.settings(image_format=image_format))
    embeddings.images[IMAGE] = "red boat"
    assert vectors.embed_image(ANNA, "chat", "image-1", DATA_URL) @ vectors.query("red boat") > 0.99
    asked = len(embeddings.requests)
    assert vectors.embed_image(ANNA, "chat", "image-1", DATA_URL) is not None
    assert vectors.embed_image(ANNA, "chat", "image-2", embeddings.url + "/picture.png") is None
    assert has(vectors, "image-1") == [True]
    assert len(embeddings.requests) == asked


def test_a_text_model_is_sent_no_image(vectors):
    assert vectors.embed_image(ANNA, "chat", "image-1", DATA_URL) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "openai", "model": "m"}, "needs vectors.url"),
        ({"url": "http://localhost:1"}, 'needs vectors.backend = "openai"'),
        ({"folder": "no/such/folder"}, "is not a folder"),
        ({"folder": ".", "model": "m"}, "not both"),
        ({"query_ms": 0}, "query_ms"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        VectorSettings(**settings)
