"""Each test skips unless its model is in the Hugging Face cache, and most need the sentence-transformers extra."""

import base64
import io
from importlib.util import find_spec

import numpy as np
import pytest
from aiohttp import web
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from support.proxy import wait_for
from support.vectors import ANNA

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTIMODAL = "google/siglip-base-patch16-224"
PASSAGES = ["The tax return is due in April.", "We adopted a puppy last week.", "My train was late again."]


def needs(model, file="model.safetensors"):
    lacks_extra = file.endswith("safetensors") and not find_spec("sentence_transformers")
    is_cached = isinstance(try_to_load_from_cache(model, file), str)
    return pytest.mark.skipif(lacks_extra or not is_cached, reason=f"{model} or its library is not here")


def best(vectors, question):
    return int(np.argmax(np.array(vectors.embed(ANNA, "chat", PASSAGES)) @ vectors.query(question)))


def picture(colour):
    Image.new("RGB", (64, 64), colour).save(data := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()


@needs("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
def test_the_default_model_finds_a_paraphrase_and_is_found_to_be_english(start_vectors):
    vectors = start_vectors(model="Xenova/all-MiniLM-L6-v2", download=False)
    assert best(vectors, "Do I own a dog?") == 1
    assert vectors.status()["multilingual"] is False


@needs(MULTILINGUAL)
def test_a_multilingual_model_matches_across_languages(start_vectors):
    vectors = start_vectors(backend="sentence-transformers", model=MULTILINGUAL, download=False)
    assert [best(vectors, question) for question in ("我们养了什么宠物？", "Quand payer les impôts ?")] == [1, 0]
    assert vectors.knows("我们养了什么宠物？")
    assert not vectors.sees_images


@needs(MULTIMODAL)
def test_a_multimodal_model_matches_pictures_and_fetches_no_url(start_vectors, provider):
    fetched = []

    async def serve(request):
        fetched.append(request.path)
        return web.Response(status=404)

    provider.routes["/v1/cat.png"] = serve
    vectors = start_vectors(backend="sentence-transformers", model=MULTIMODAL, download=False)
    wait_for(lambda: vectors.status()["state"] != "loading", 300)
    assert vectors.sees_images, vectors.status()
    colours = ["red", "green", "blue"]
    pictures = np.array([vectors.embed_image(ANNA, "chat", colour, picture(colour)) for colour in colours])
    assert [np.argmax(pictures @ vectors.query(f"a plain {colour} picture")) for colour in colours] == [0, 1, 2]
    assert vectors.embed_image(ANNA, "chat", "broken", "data:image/png;base64,AAAA") is None
    assert all(each is not None for each in vectors.embed(ANNA, "chat", [provider.url + "/cat.png", "word " * 900]))
    assert fetched == []


@needs(RERANKER)
def test_the_reranker_scores_as_many_as_its_budget_allows(start_vectors, embeddings):
    vectors, question = start_vectors(**embeddings.settings(reranker=RERANKER, rerank_ms=1000)), "Which pet did we get?"
    scores = wait_for(lambda: vectors.rerank(question, PASSAGES), 300)
    assert np.argmax(scores) == 1
    assert all(0 <= score <= 1 for score in scores)
    assert len(wait_for(lambda: vectors.rerank(question, PASSAGES * 3000))) < 9000
    assert vectors.rerank("我们养了什么宠物？", PASSAGES) == []


def test_there_is_no_reranker_by_default(vectors):
    assert vectors.rerank("Which pet did we get?", PASSAGES) == []
    assert "reranker" not in vectors.status()
