"""The store of every version, which every later version must open."""

import contextlib
import sqlite3
from importlib.metadata import version
from pathlib import Path

import pytest
from support.proxy import Proxy
from support.stores import as_user, contents, long_chat, schema_differences, store_command

from proxy.settings.schema import Settings
from proxy.store.database import Database

FIXTURES = Path(__file__).with_name("fixtures")
FOR_EVER = {"keep_days": 36_500}


def restored(dump, folder):
    with contextlib.closing(sqlite3.connect(folder / "contextfold.db")) as raw:
        raw.executescript(dump.read_text())
    return contextlib.closing(Database(Settings(data_dir=folder)))


def test_this_versions_fixture_has_rows_in_every_table(tmp_path):
    with restored(FIXTURES / f"{version('contextfold')}.sql", tmp_path) as database:
        assert [name for name, rows in contents(database, but=()).items() if not rows] == []


@pytest.mark.parametrize("dump", sorted(FIXTURES.glob("*.sql")), ids=lambda dump: dump.stem)
def test_an_earlier_store_still_serves_its_user(dump, provider, stopping, storage, tmp_path):
    with restored(dump, tmp_path) as database:
        assert schema_differences(database) == []
    if storage:
        assert store_command("copy", "--data-dir", tmp_path, storage=storage).returncode == 0
    proxy, ann = stopping(Proxy(upstream=provider.url, data_dir=tmp_path, storage=storage | FOR_EVER)), as_user("ann")
    assert [memory["content"] for memory in proxy.http.get("/v1/memories", headers=ann).json()["data"]] == [
        "I keep bees."
    ]
    assert proxy.chat(long_chat("Rowan"), ann).headers["X-Context-Action"] == "compacted"
    [chain] = [
        proxy.services.chains.find(owner, "resp_0") for owner, *_ in contents(proxy.services.database)["chain_links"]
    ]
    assert "Heron" in str(chain.entries)
