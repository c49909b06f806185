import pytest
from support.histories import user
from support.memories import Model, Person
from support.proxy import KEY, wait_for
from support.stores import as_user, contents, count, fill, holds, long_chat, store_command

from proxy.store.forgetting import forget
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


def test_what_was_learned_in_a_conversation_goes_with_it(start_proxy, provider, database):
    Model(provider)
    ann = Person(start_proxy(writer={"enabled": True}))
    ann.add("I keep bees.")
    name = ann.say("I live in Berlin.").headers["X-Context-Conversation"]
    deleted = ann.proxy.http.delete(f"/v1/context/conversations/{name}", headers=as_user("ann")).json()
    assert deleted["rows"]["memories"] == 1
    assert ann.contents() == ["I keep bees."] and not holds(database, "Berlin")
