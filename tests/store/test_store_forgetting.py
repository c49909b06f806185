import pytest
from sqlalchemy import delete
from support.histories import user
from support.memories import Model, Person, decision
from support.proxy import KEY, wait_for
from support.stores import as_user, contents, count, fill, holds, long_chat, store_command

from proxy.store.forgetting import forget, owner_of
from proxy.store.tables import tables_with

ADMIN = {"Authorization": "Bearer admin-key-of-some-length"}


def test_forgetting_reaches_every_table_and_nobody_else(database):
    fill(database, "bob", "bobs")
    only_bob = contents(database, but=["forgettings"])
    fill(database, "ann", "first")
    fill(database, "ann", "second")
    assert set(forget(database, "ann", "first")) >= {table.name for table in tables_with("conversation")}
    assert {count(database, table.name, conversation="first") for table in tables_with("conversation")} == {0}
    assert {count(database, table.name, conversation="second") for table in tables_with("conversation")} == {1}
    forget(database, "ann")
    assert contents(database, but=["forgettings"]) == only_bob


def test_a_forgotten_user_leaves_no_bytes_in_the_files(proxy, database, tmp_path):
    proxy.chat(long_chat("Annabelle"), as_user("ann"))
    proxy.responses([user("Annabelle again.")], as_user("ann"))
    proxy.chat(long_chat("Roberto"), as_user("bob"))
    assert holds(database, "Annabelle")
    reply = proxy.http.delete("/v1/context/user", headers=as_user("ann")).json()
    assert reply["deleted"] and reply["id"] == "ann" and reply["rows"]["usage_requests"] == 2
    assert holds(database, "Roberto") and not holds(database, "Annabelle")
    assert not any(b"Annabelle" in file.read_bytes() for file in tmp_path.glob("data/*"))


def test_only_its_owner_or_the_admin_forgets_a_conversation(start_proxy, database):
    proxy = start_proxy(access={"admin_key": ADMIN["Authorization"].split()[1]})
    ids = [proxy.chat(long_chat(name), as_user("ann")).headers["X-Context-Conversation"] for name in ("Ash", "Elm")]
    ash, elm = (f"/v1/context/conversations/{name}" for name in ids)
    for stranger in (as_user("bob"), as_user("ann") | {"Authorization": "Bearer other"}):
        assert proxy.http.delete(ash, headers=stranger).status_code == 404
        assert proxy.http.delete("/v1/context/user", headers=stranger).status_code == 404
    assert count(database, "forgettings") == 0
    assert proxy.http.delete(ash, headers=as_user("ann")).json()["deleted"]
    assert holds(database, "call me Elm") and not holds(database, "call me Ash")
    assert proxy.http.delete(elm, headers=ADMIN).json()["deleted"]
    assert not holds(database, "call me Elm")


@pytest.mark.parametrize("path", ["user?user=bob", "conversations/memories", "conversations/*", "conversations/%00"])
def test_a_call_that_is_not_clear_deletes_nothing(proxy, database, path):
    proxy.chat(long_chat("Annabelle"))
    assert proxy.http.delete(f"/v1/context/{path}").status_code == 400
    assert holds(database, "Annabelle")


def test_the_command_empties_the_caches_of_every_running_proxy(start_proxy, database, storage, tmp_path):
    replicas, emptied = [start_proxy(), start_proxy()], []
    for replica in replicas:
        replica.chat(long_chat("Annabelle"), as_user("ann"))
        emptied.append(replica.services.folder._layouts._recent)
    assert all(emptied)
    flags = ("forget", "--data-dir", tmp_path / "data", "--user", "ann")
    without_key = store_command(*flags, storage=storage)
    assert without_key.returncode == 2 and "--key" in without_key.stderr
    assert "from layout_records" in store_command(*flags, "--key", KEY, storage=storage).stdout
    wait_for(lambda: not any(emptied))
    assert not holds(database, "Annabelle")


def test_the_command_forgets_a_conversation_by_its_id_alone(proxy, database, storage, tmp_path):
    name = proxy.chat(long_chat("Annabelle"), as_user("ann")).headers["X-Context-Conversation"]
    done = store_command("forget", "--data-dir", tmp_path / "data", "--conversation", name, storage=storage)
    assert done.returncode == 0 and not holds(database, "Annabelle")


@pytest.fixture
def model(provider):
    return Model(provider)


@pytest.fixture
def ann(start_proxy, model):
    return Person(start_proxy(writer={"enabled": True}))


def told(person, words):
    return person.say(words).headers["X-Context-Conversation"]


def forgotten(person, name):
    return person.proxy.http.delete(f"/v1/context/conversations/{name}", headers=person.headers).json()["rows"]


def test_what_was_learned_in_a_conversation_goes_with_it(ann, database):
    ann.add("I keep bees.")
    assert forgotten(ann, told(ann, "I live in Berlin."))["memories"] == 1
    assert ann.contents(query="I") == ["I keep bees."] and not holds(database, "Berlin")


@pytest.mark.parametrize(("which", "word", "left"), [(0, "Rex", []), (1, "poodle", ["My dog is called Rex."])])
def test_forgetting_one_of_two_conversations_whose_facts_were_joined(ann, model, database, which, word, left):
    model.answers["decisions"] = [decision("merge", 1, text="My dog is called Rex and is a poodle.")]
    names = [told(ann, "My dog is called Rex."), told(ann, "My dog is a poodle.")]
    assert ann.contents() == ["My dog is called Rex and is a poodle."]
    forgotten(ann, names[which])
    assert ann.contents() == ann.contents(query="dog") == left and not holds(database, word)
    assert [ann.history(memory["id"]) for memory in ann.listed()] == [[content] for content in left]


@pytest.mark.parametrize(("which", "word", "left"), [(0, "Berlin", ["I live in Lisbon."]), (1, "Lisbon", [])])
def test_forgetting_a_fact_or_its_correction(ann, model, database, which, word, left):
    model.answers["decisions"] = [decision("update", 1)]
    names = [told(ann, "I live in Berlin."), told(ann, "I live in Lisbon.")]
    forgotten(ann, names[which])
    assert ann.contents() == left and not holds(database, word)


def test_a_conversation_is_found_by_its_memories_when_all_else_has_expired(ann, model, database):
    model.answers["decisions"] = [decision("update", 1)]
    names = [told(ann, "I live in Berlin."), told(ann, "I live in Lisbon.")]
    ann.proxy.stop()
    database.run(lambda connection: [connection.execute(delete(table)) for table in tables_with("conversation")])
    deleted = [forget(database, owner_of(database, name) or "", name) for name in names]
    assert deleted == [{"memory_wordings": 1}, {"memories": 1}]


def test_a_turn_that_is_still_being_read_is_forgotten_too(ann, model, database):
    # As on a replica that has not heard of the deletion yet.
    ann.proxy.services.retention.listeners.clear()
    model.is_held = True
    name = ann.send("I live in Berlin.").headers["X-Context-Conversation"]
    wait_for(lambda: model.calls)
    forgotten(ann, name)
    model.is_held = False
    ann.settle()
    assert ann.contents() == []
