import contextlib
import json
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.histories import assistant, user
from support.proxy import Proxy
from support.stores import contents, fill, long_chat, store_command

from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.store.tables.folding import chain_items, chain_links
from proxy.store.vectors import VectorStore


def opened(**settings):
    return contextlib.closing(Database(Settings(**settings)))


def test_a_backup_made_while_serving_is_of_one_moment_and_restores(
    provider, proxy, stopping, database, storage, tmp_path
):
    proxy.chat(history := long_chat("Rowan"))
    sent, file = provider.last.items, tmp_path / "restored" / "contextfold.db"
    file.parent.mkdir()
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(store_command, "backup", file, "--data-dir", tmp_path / "data", storage=storage)
        while not backup.done():
            assert proxy.responses([user(f"Question {len(provider.seen)}")]).status_code == 200
    assert "Wrote" in backup.result().stdout
    assert list(file.parent.iterdir()) == [file] and stat.S_IMODE(file.stat().st_mode) == 0o600
    with opened(data_dir=file.parent) as restored:
        rows = contents(restored)
    assert len(rows[chain_items.name]) == 2 * len(rows[chain_links.name]) > 0

    stopping(Proxy(upstream=provider.url, data_dir=file.parent)).chat([*history, assistant("Yes."), user("Bye.")])
    assert provider.last.items[: len(sent)] == sent


def test_a_backup_replaces_nothing_and_makes_no_store(tmp_path):
    (taken := tmp_path / "taken").write_text("mine")
    for arguments, cause in (((taken,), "exists already"), ((tmp_path / "new.db",), "there is no store at")):
        done = store_command("backup", *arguments, "--data-dir", tmp_path / "mistyped")
        assert done.returncode == 2 and cause in done.stderr
    assert list(tmp_path.iterdir()) == [taken] and taken.read_text() == "mine"


@pytest.mark.parametrize(("content", "cause"), [(b"", "holds no contextfold store"), (b"text" * 99, "not a database")])
def test_a_file_that_is_no_store_is_named_and_left_alone(tmp_path, content, cause):
    (file := tmp_path / "contextfold.db").write_bytes(content)
    done = store_command("status", "--data-dir", tmp_path)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
    assert file.read_bytes() == content


def test_a_store_is_copied_into_postgres_whole_and_only_once(postgres_url, tmp_path):
    storage = {"url": postgres_url}
    with opened(data_dir=tmp_path) as source, opened(storage=storage) as target:
        source.secret("salt")
        # As a proxy that has only been started leaves it.
        target.secret("salt")
        VectorStore(target, "embedder", 1000).adopt(np.ones(1, np.float32))
        for number in range(3):
            fill(source, "ann", f"chat {number}", size=70_000)
        assert "Copied" in store_command("copy", "--data-dir", tmp_path, storage=storage).stdout
        again = store_command("copy", tmp_path / "contextfold.db", storage=storage)
        assert again.returncode == 2 and "already holds data" in again.stderr
        assert contents(target, but=()) == contents(source, but=())
        # A replica that was running all along has the old salt.
        assert target.check() == "replaced"


def test_a_copy_that_fails_half_way_leaves_postgres_empty(postgres_url, tmp_path):
    with opened(data_dir=tmp_path) as source:
        fill(source, "ann", "chat")
    with contextlib.closing(sqlite3.connect(tmp_path / "contextfold.db")) as raw, raw:
        raw.execute("UPDATE vectors SET model = 'a' || char(0)")
    assert store_command("copy", "--data-dir", tmp_path, storage={"url": postgres_url}).returncode == 2
    with opened(storage={"url": postgres_url}) as target:
        assert not any(contents(target).values())


def test_status_counts_the_rows(database, storage, tmp_path):
    fill(database, "ann", "chat")
    status = json.loads(store_command("status", "--json", "--data-dir", tmp_path / "data", storage=storage).stdout)
    assert status["rows"]["memories"] == 1 and status["bytes"] > 0 and status["location"] == database.location
