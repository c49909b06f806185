from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import delete
from support.embeddings import Embeddings
from support.proxy import wait_for
from support.vectors import ANNA, BEN, Gate, has, rows, settle

from proxy.store.forgetting import forget
from proxy.store.tables.vectors import vectors as table
from proxy.vectors.service import MEMORIES


def test_a_text_is_embedded_once_and_is_the_same_after_a_restart(vectors, start_vectors, embeddings):
    first = vectors.embed(ANNA, "chat", ["red boat", "green hill", "red boat"])
    vectors.want(ANNA, "chat", ["green hill"])
    settle(vectors)
    again = start_vectors(**embeddings.settings()).cached(ANNA.owner, ["red boat", "green hill", "red boat"])
    assert embeddings.texts == ["red boat", "green hill"]
    assert np.array_equal(first, again)
    assert np.linalg.norm(first, axis=1) == pytest.approx(1, abs=1e-5)


def test_one_owner_never_gets_anothers_vectors(vectors):
    vectors.embed(ANNA, "chat", ["red boat"])
    assert has(vectors, "red boat", caller=BEN) == [False]


@pytest.mark.parametrize("change", [{"model": "other"}, {"dimensions": 64}, {"passage_prefix": "passage:"}])
def test_another_model_starts_afresh_and_leaves_the_first_ones_vectors(vectors, start_vectors, embeddings, change):
    vectors.embed(ANNA, "chat", ["red boat"])
    assert has(start_vectors(**embeddings.settings(**change)), "red boat") == [False]
    assert has(start_vectors(**embeddings.settings()), "red boat") == [True]


@pytest.mark.parametrize("swap", ["length", "meaning"])
def test_a_model_swapped_under_its_name_is_noticed(vectors, start_vectors, embeddings, database, swap):
    vectors.embed(ANNA, "chat", ["red boat"])
    if swap == "length":
        embeddings.dimensions = 100
    else:
        embeddings.alike("other", "the", "dog", "table")
    assert has(start_vectors(**embeddings.settings()), "red boat") == [False]
    assert rows(database) == []


def test_a_model_swapped_while_running_is_not_used(vectors, embeddings):
    vectors.embed(ANNA, "chat", ["red boat"])
    embeddings.dimensions = 100
    wait_for(lambda: vectors.query("boat") is None and "restart" in vectors.status()["problem"])
    assert vectors.embed(ANNA, "chat", ["green hill"]) == [None]


def test_memory_is_bounded_and_the_database_holds_the_rest(start_vectors, stopping):
    embeddings = stopping(Embeddings(4096))
    vectors, texts = start_vectors(**embeddings.settings(cache_mb=1)), [f"word{n}" for n in range(100)]
    vectors.embed(ANNA, "chat", texts)
    assert all(has(vectors, *texts))
    assert 0 < vectors.status()["in_memory"] <= (1 << 20) / (4096 * 4)


def test_more_texts_than_one_statement_takes(vectors, start_vectors, embeddings):
    embeddings.dimensions, texts = 8, [f"word{n}" for n in range(1100)]
    start_vectors(**embeddings.settings(model="small")).embed(ANNA, "chat", texts)
    assert all(has(start_vectors(**embeddings.settings(model="small")), *texts))


def test_memories_get_rows_of_their_own_that_never_expire(vectors, embeddings, database):
    vectors.embed(ANNA, "chat", ["red boat"])
    vectors.want(ANNA, MEMORIES, ["red boat"])
    settle(vectors)
    assert {row.conversation: row.used is None for row in rows(database)} == {"chat": False, MEMORIES: True}
    assert embeddings.texts == ["red boat"]


def test_expiry_spares_memories(vectors, start_proxy, database):
    vectors.embed(ANNA, "chat", ["red boat"])
    vectors.embed(ANNA, MEMORIES, ["green hill"])
    start_proxy(storage={"keep_days": 1e-6})
    wait_for(lambda: [row.conversation for row in rows(database)] == [MEMORIES])


def test_discard_reaches_every_model_and_no_other_owner(vectors, start_vectors, embeddings, database):
    start_vectors(**embeddings.settings(model="older")).embed(ANNA, MEMORIES, ["red boat"])
    for caller in (ANNA, BEN):
        vectors.embed(caller, MEMORIES, ["red boat", "green hill"])
    vectors.discard(ANNA.owner, ["red boat"])
    assert has(vectors, "red boat", "green hill") == [False, True]
    assert (len(rows(database, owner=ANNA.owner)), len(rows(database, owner=BEN.owner))) == (1, 2)


def test_keep_only_leaves_other_conversations_alone(vectors):
    vectors.embed(ANNA, MEMORIES, ["kept", "dropped", "shared"])
    vectors.embed(ANNA, "chat", ["shared"])
    vectors.keep_only(ANNA.owner, MEMORIES, ["kept"])
    assert has(vectors, "kept", "dropped", "shared") == [True, False, True]


def test_forget_empties_the_memory_cache(vectors, database):
    vectors.embed(ANNA, "chat", ["red boat"])
    database.run(lambda connection: connection.execute(delete(table)))
    vectors.forget(ANNA.owner)
    assert has(vectors, "red boat") == [False]


@pytest.mark.parametrize("way", ["want", "embed"])
@pytest.mark.parametrize("deletion", ["forget", "discard", "keep_only"])
def test_work_under_way_does_not_write_back_what_was_deleted(vectors, embeddings, database, way, deletion):
    embeddings.script = gate = Gate("word0")
    texts = [f"word{n}" for n in range(50)]
    with ThreadPoolExecutor() as pool:
        pool.submit(getattr(vectors, way), ANNA, "chat", texts)
        gate.wait_until_reached()
        vectors.want(BEN, "chat", ["green hill"])
        arguments = {"forget": (), "discard": (texts,), "keep_only": ("chat", [])}[deletion]
        getattr(vectors, deletion)(ANNA.owner, *arguments)
        gate.open()
    settle(vectors)
    assert [row.owner for row in rows(database)] == [BEN.owner]
    assert not any(has(vectors, *texts))
    assert "word49" not in embeddings.texts


@pytest.mark.parametrize("conversation", [None, "chat"])
def test_a_deletion_by_another_process_stops_queued_work_but_not_later_work(
    vectors, embeddings, database, conversation
):
    vectors.embed(ANNA, "chat", ["red boat"])
    embeddings.script = gate = Gate("word0")
    vectors.want(ANNA, "chat", [f"word{n}" for n in range(50)])
    gate.wait_until_reached()
    forget(database, ANNA.owner, conversation)
    gate.open()
    settle(vectors)
    assert rows(database) == []
    vectors.want(ANNA, "chat", ["green hill"])
    settle(vectors)
    assert len(rows(database)) == 1


def test_vectors_serve_from_memory_when_the_database_fails(vectors, database):
    vectors.query("boat")
    database.run(table.drop)
    assert vectors.embed(ANNA, "chat", ["red boat"])[0] is not None
    assert has(vectors, "red boat") == [True]
