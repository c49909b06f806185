"""/v1/memories."""

import pytest
from sqlalchemy import select
from support.memories import Person

from proxy.store.tables import metadata
from proxy.store.tables.usage import usage_work

BERLIN, LISBON = "I live in Berlin.", "I live in Lisbon."
ADMIN_KEY = "the-admin-key-of-this-test"


def everything_stored(database):
    return repr(database.run(lambda connection: [connection.execute(select(t)).all() for t in metadata.sorted_tables]))


def test_paging_survives_deletes(ann):
    ids = [ann.add(f"Shelf {number} holds nails.") for number in range(5)][::-1]
    page = ann.call("GET", limit=2).json()
    assert (page["first_id"], page["last_id"], page["has_more"]) == (*ids[:2], True)
    ann.call("DELETE", f"/{ids[1]}")
    rest = ann.call("GET", limit=3, after=ids[1]).json()
    assert [memory["id"] for memory in rest["data"]] == ids[2:] and not rest["has_more"]


def test_search_by_word_form_and_by_part_of_a_word(ann):
    for content in (BERLIN, "My sister is living in Oslo.", "I keep bees."):
        ann.add(content)
    first, second = ann.listed(query="lives Berlin")
    assert first["content"] == BERLIN and ann.listed(query="lives Berlin", after=first["id"]) == [second]
    assert ann.contents(query="erli") == [BERLIN] and ann.contents(query="%") == []


def test_the_same_words_are_one_memory(ann):
    assert ann.add(BERLIN) == ann.add("  i live in\nBERLIN\ufeff ")
    other = ann.add(LISBON)
    ann.call("PATCH", f"/{other}", {"content": BERLIN}).raise_for_status()
    assert [memory["id"] for memory in ann.listed()] == [other]


def test_standing_is_guessed_and_can_be_set(ann):
    ann.add("I prefer metric units."), (memory := ann.add(BERLIN))
    assert [each["standing"] for each in ann.listed()] == [False, True]
    ann.call("PATCH", f"/{memory}", {"standing": True})
    assert ann.call("PATCH", f"/{memory}", {"content": LISBON}).json()["standing"] is True
    assert ann.history(memory) == [LISBON, BERLIN]


@pytest.mark.parametrize("everything", [False, True])
def test_a_delete_leaves_no_wording_in_the_database(ann, database, everything):
    ann.say(BERLIN)
    memory = ann.listed()[0]["id"]
    ann.call("PATCH", f"/{memory}", {"content": LISBON})
    ann.say("Where do I live?")
    assert "Berlin" in everything_stored(database)
    assert ann.call("DELETE", "" if everything else f"/{memory}").json()["deleted"] is True
    assert "live in" not in everything_stored(database) and ann.contents() == []


def test_a_slip_does_not_delete_all(ann):
    ann.add(BERLIN)
    assert ann.call("DELETE", "/").status_code == ann.call("DELETE", query="bees").status_code == 400
    assert ann.contents() == [BERLIN]


def test_bad_input_names_its_cause(start_learning):
    ann = start_learning(max_per_user=1)
    ann.add(BERLIN)
    for body, cause in [
        ({}, "content"),
        ({"content": 5}, "string"),
        ({"content": " \x00"}, "empty"),
        ({"content": "a" * 4001}, "memory.max_characters"),
        ({"content": "a" * 1_100_000}, "memory.max_characters"),
        ({"content": "a", "standing": "yes"}, "true or false"),
        ({"content": "My password is hunter2"}, "never stored"),
        ({"content": LISBON}, "memory.max_per_user"),
        ([], "JSON object"),
    ]:
        reply = ann.call("POST", body=body)
        assert reply.status_code == 400 and cause in reply.json()["error"]["message"], body
    assert ann.call("GET", limit=0).status_code == ann.call("GET", after="\x00").status_code == 400
    assert ann.call("GET", "/%00").status_code == 404
    assert "X-Context-User" in Person(ann.proxy, "").call("GET").json()["error"]["message"]
    assert ann.contents() == [BERLIN]


def test_only_its_owner_and_the_admin_reach_a_memory(start_proxy):
    ann = Person(proxy := start_proxy(access={"admin_key": ADMIN_KEY}))
    memory, admin = ann.add(BERLIN), Person(proxy, "", Authorization=f"Bearer {ADMIN_KEY}")
    (owner,) = admin.call("GET", "/owners").json()["data"]
    assert (owner["user"], owner["memories"]) == ("ann", 1)
    for other in (Person(proxy, "Ann"), Person(proxy, Authorization="Bearer sk-other")):
        for method, tail in [("GET", ""), ("GET", "/history"), ("PATCH", ""), ("POST", "/restore"), ("DELETE", "")]:
            assert other.call(method, f"/{memory}{tail}", {"content": LISBON}).status_code == 404
        assert other.call("GET", "/owners").status_code == other.call("GET", owner=owner["id"]).status_code == 403
        assert other.contents() == other.contents(query="Berlin") == [] and other.call("DELETE").json()["count"] == 0
    assert admin.call("GET", "/owners").json()["data"] == [owner]
    admin.call("PATCH", f"/{memory}", {"content": LISBON}, owner=owner["id"]).raise_for_status()
    assert ann.contents() == admin.contents(owner=owner["id"]) == [LISBON]
    assert admin.call("DELETE", owner="").status_code == 404


@pytest.mark.parametrize("name", ["user", "content", "conversation", "memory_id"])
def test_what_looks_like_a_filter_deletes_nothing(ann, name):
    ann.add(BERLIN)
    assert ann.call("DELETE", **{name: "x"}).status_code == 400 and ann.contents() == [BERLIN]


def test_operations_are_counted_on_every_database(ann, model, database):
    ann.add(BERLIN)
    model.answers["memories"] = "No idea."
    ann.say(LISBON)
    ann.proxy.services.usage.flush()
    rows = database.run(lambda connection: connection.execute(select(usage_work).filter_by(kind="memory")).all())
    assert {"added", "discarded"} <= {row.what for row in rows}


def test_adding_the_same_words_again_can_make_them_standing(ann):
    memory = ann.add(BERLIN)
    assert ann.add(BERLIN, standing=True) == ann.add(BERLIN) == memory
    assert [each["standing"] for each in ann.listed()] == [True]
