import logging
import os
import subprocess
import sys

import psutil
import pytest
from support.histories import user
from support.hub import Hub, write_model
from support.proxy import wait_for
from support.vectors import ANNA, has, settle

from proxy.vectors.local import backend


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "my model")


@pytest.fixture
def hub(folder, stopping, monkeypatch, tmp_path):
    hub = stopping(Hub(folder))
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    # This process has read the variable already, and would find the real model in its user's cache.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "huggingface" / "hub"))
    return hub


def model_processes(parent=None):
    return [child for child in psutil.Process(parent).children() if "proxy.vectors.local.worker" in child.cmdline()]


def wait_for_state(vectors, state):
    wait_for(lambda: vectors.status()["state"] == state, 60)


def test_the_model_is_fetched_once_in_the_background_with_progress(start_vectors, hub, caplog):
    caplog.set_level(logging.INFO, "proxy")
    hub.flowing.clear()
    vectors = start_vectors()
    wait_for_state(vectors, "downloading")
    vectors.want(ANNA, "chat", ["puppy"])
    assert (vectors.status()["search"], vectors.query("dog")) == ("lexical", None)
    hub.flowing.set()
    settle(vectors)
    assert vectors.cached(ANNA.owner, ["puppy"])[0] @ vectors.query("dog") > 0.99
    assert "downloading, 100%" in caplog.text
    hub.requests.clear()
    assert start_vectors(download=False).query("dog") is not None
    assert start_vectors().query("dog") is not None
    assert hub.requests == []


def test_the_first_start_fetches_quietly_however_long_the_hubs_timeout(start_process, hub):
    proxy = start_process(env={"CONTEXTFOLD_VECTORS__ENABLED": "true", "HF_HUB_ETAG_TIMEOUT": str(10**9)})
    wait_for(lambda: proxy.http.get("/health").json()["vectors"]["state"] in ("idle", "unavailable"), 60)
    assert not proxy.http.get("/health").json()["vectors"].get("problem")
    wait_for(lambda: not psutil.Process(proxy.process.pid).children(recursive=True))
    proxy.stop()
    assert "downloading, 100%" in proxy.log and "Warning" not in proxy.log


def test_a_setting_forbids_the_download(start_vectors, hub):
    vectors = start_vectors(download=False)
    assert "vectors.download is false" in wait_for(lambda: vectors.status().get("problem"), 60)
    assert (vectors.status()["search"], hub.requests) == ("lexical", [])


def test_a_failed_download_shows_in_health_and_is_tried_again(start_proxy, hub):
    hub.is_refusing = True
    proxy = start_proxy(vectors={"enabled": True})
    wait_for_state(proxy.services.vectors, "unavailable")
    health = proxy.http.get("/health").json()["vectors"]
    assert health["search"] == "lexical"
    assert "could not be fetched from Hugging Face" in health["problem"]
    assert proxy.chat([user("Hello")]).status_code == 200
    hub.is_refusing = False
    wait_for(lambda: proxy.services.vectors.query("dog") is not None, 60)


def test_nothing_is_loaded_until_english_text_needs_it(start_vectors, hub):
    vectors = start_vectors()
    vectors.want(ANNA, "chat", ["帮我找一家评分高的餐馆。"])
    settle(vectors)
    wait_for_state(vectors, "idle")
    assert model_processes() == []
    assert vectors.query("dog") is not None
    assert len(model_processes()) == 1


def test_the_proxy_itself_imports_no_model_library():
    code = "import sys, proxy.cli.serve; print(*{'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_folder_needs_no_hub_and_long_texts_are_read_past_the_files_own_limit(start_vectors, hub, folder):
    vectors = start_vectors(folder=folder)
    short, long = vectors.embed(ANNA, "chat", ["tax", "dog " * 130 + "tax " * 400])
    assert 0.3 < short @ long < 0.8
    assert short @ vectors.query("dog") < 0.8
    assert hub.requests == []


@pytest.mark.parametrize(("damage", "named"), [("missing", "must hold tokenizer.json"), ("cut", "model_quantized")])
def test_a_damaged_folder_is_named(start_vectors, folder, damage, named):
    weights = folder / "onnx/model_quantized.onnx"
    weights.unlink() if damage == "missing" else weights.write_bytes(weights.read_bytes()[:99])
    vectors = start_vectors(folder=folder)
    assert vectors.embed(ANNA, "chat", ["dog"]) == [None]
    assert named in vectors.status()["problem"]


def test_a_model_process_that_dies_is_replaced_and_nothing_is_lost(start_vectors, folder):
    vectors = start_vectors(folder=folder, multilingual=False)
    vectors.query("dog")
    (child,) = model_processes()
    child.kill()
    vectors.want(ANNA, "chat", ["puppy"])
    settle(vectors)
    assert has(vectors, "puppy") == [True]
    vectors.close()
    assert model_processes() == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives threads priorities")
def test_background_work_has_low_priority_and_questions_do_not(start_vectors, folder):
    start_vectors(folder=folder).embed(ANNA, "chat", ["dog"])
    (child,) = model_processes()
    levels = sorted(os.getpriority(os.PRIO_PROCESS, thread.id) for thread in child.threads())
    assert levels[-2:] == [os.nice(0), max(5, os.nice(0))]


def test_the_model_process_ends_with_a_killed_proxy(start_process, hub):
    hub.flowing.clear()
    proxy = start_process(env={"CONTEXTFOLD_VECTORS__ENABLED": "true"})
    wait_for(lambda: "GET" in hub.requests, 60)
    (child,) = model_processes(proxy.process.pid)
    proxy.process.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(has_ended)


@pytest.mark.parametrize("settings", [{"backend": "sentence-transformers"}, {"reranker": "a/name"}])
def test_a_missing_extra_is_named_at_start(start_vectors, monkeypatch, settings):
    monkeypatch.setattr(backend, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match="needs the sentence-transformers extra"):
        start_vectors(**settings)
