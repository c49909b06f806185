import time

import pytest
from support.histories import assistant, user
from support.proxy import wait_for
from support.stores import DAY, TEXT_TABLES, as_user, contents, count, fill, holds, long_chat

from proxy.settings.storage import StorageSettings
from proxy.store.claims import release
from proxy.store.expiry import Expiry
from proxy.store.forgetting import forget
from proxy.store.tables import tables_with
from proxy.store.tables.base import conversations, forgettings
from proxy.store.tables.folding import chain_items


def sweep(database, **settings):
    Expiry(StorageSettings(**settings), database).sweep()


def note_use(database, owner, conversation, age, is_temporary=False):
    row = {"owner": owner, "conversation": conversation, "used": time.time() - age, "is_temporary": is_temporary}
    assert database.store(conversations, [row])


def tables_holding(database, conversation):
    return {table for table in TEXT_TABLES if count(database, table.name, conversation=conversation)}


def test_text_expires_thirty_days_after_its_last_use_and_memories_never(database):
    for name, age in (("old", 31 * DAY), ("recent", 29 * DAY), ("resumed", 90 * DAY), ("memories", 900 * DAY)):
        fill(database, "ann", name, age)
    note_use(database, "ann", "resumed", DAY)
    expiring = [table.name for table in tables_with("used")]
    lasting = contents(database, but=expiring)
    sweep(database)
    assert tables_holding(database, "old") == set()
    assert all(tables_holding(database, name) == set(TEXT_TABLES) for name in ("recent", "resumed", "memories"))
    assert contents(database, but=expiring) == lasting


def test_one_owner_using_a_conversation_does_not_keep_another_owners(database):
    fill(database, "ann", "chat", 31 * DAY)
    fill(database, "bob", "chat")
    sweep(database)
    assert {count(database, table.name, owner="ann") for table in TEXT_TABLES} == {0}
    assert {count(database, table.name, owner="bob") for table in TEXT_TABLES} == {1}


def test_a_temporary_chat_expires_within_the_hour_even_with_younger_rows(database):
    for name, minutes in (("ended", 46), ("going on", 5)):
        fill(database, "ann", name)
        note_use(database, "ann", name, minutes * 60, is_temporary=True)
    sweep(database)
    assert tables_holding(database, "ended") == set()
    assert tables_holding(database, "going on") == set(TEXT_TABLES)


def test_more_rows_than_one_batch_all_go(database):
    row = {"owner": "ann", "conversation": "old", "payload": b"", "used": 0}
    assert database.store(chain_items, [row | {"hash": b"%d" % number} for number in range(1700)])
    sweep(database)
    assert count(database, "chain_items") == 0


def test_over_the_cap_the_least_recently_used_conversations_go_whole(database):
    fill(database, "ann", "memories", 20 * DAY, size=900_000)
    for day in range(8):
        fill(database, "ann", f"day {day}", day * DAY, size=100_000)
    note_use(database, "ann", "day 7", 0)
    before = database.run(database.backend.size)
    sweep(database, max_mb=1)
    kept = {day: tables_holding(database, f"day {day}") for day in range(8)}
    assert [day for day in kept if kept[day]] == [0, 1, 2, 7]
    assert kept[0] == kept[2] == kept[7] == tables_holding(database, "memories") == set(TEXT_TABLES)
    assert database.is_shared or database.run(database.backend.size) < before - 700_000


def test_what_background_work_stores_after_a_forgetting_is_swept_but_a_new_chat_is_not(database):
    fill(database, "ann", "chat")
    forget(database, "ann")
    assert database.store(forgettings, [{"owner": "ann", "target": "", "used": time.time() - 60}])
    fill(database, "ann", "chat", age=30, tables=[table for table in TEXT_TABLES if table is not conversations])
    fill(database, "ann", "new chat", age=30)
    sweep(database)
    assert tables_holding(database, "chat") == set()
    assert tables_holding(database, "new chat") == set(TEXT_TABLES)


@pytest.mark.parametrize("header", ["X-OpenWebUI-Chat-Id", "X-Context-Conversation"])
def test_a_running_proxy_expires_a_temporary_chat_and_keeps_the_other(start_proxy, database, header):
    proxy = start_proxy()
    proxy.chat(long_chat("Keeper"))
    proxy.chat(long_chat("Mayfly", 1), {header: "local:1"})
    assert holds(database, "Mayfly")
    proxy.stop()
    release(database, "", "sweep")
    start_proxy(storage={"temporary_minutes": 0.02})
    wait_for(lambda: not holds(database, "Mayfly"))
    assert holds(database, "Keeper")


def test_a_branch_keeps_the_fold_that_it_shares_with_a_conversation_that_is_gone(provider, start_proxy, database):
    first, history = start_proxy(), long_chat("Rowan")
    trunk = first.chat(history, as_user("ann", "trunk")).headers["X-Context-Conversation"]
    first.chat(history := [*history, assistant("Welcome."), user("Good.")], as_user("ann", "branch"))
    sent = provider.last.items
    assert first.http.delete(f"/v1/context/conversations/{trunk}", headers=as_user("ann")).status_code == 200
    start_proxy().chat([*history, assistant("Yes."), user("Bye.")], as_user("ann", "branch"))
    assert provider.last.items[: len(sent)] == sent
    assert count(database, "layout_records", kind="fold") == 1
