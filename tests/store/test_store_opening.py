import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError
from sqlalchemy import text
from support.postgres import free_port
from support.proxy import COMMAND, KEY
from support.stores import as_user, contents, count, holds, long_chat

from proxy.settings.storage import StorageSettings
from proxy.store.tables.base import secrets


def failed_start(provider, folder, storage):
    env = os.environ | {f"CONTEXTFOLD_STORAGE__{name.upper()}": value for name, value in storage.items()}
    command = [COMMAND, "serve", "--port", "0", "--upstream", provider.url, "--data-dir", folder]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    return done.stderr


def test_replicas_that_start_together_migrate_once_and_share_a_salt(start_process, database):
    with ThreadPoolExecutor() as pool:
        replicas = [started.result() for started in [pool.submit(start_process) for _ in range(3)]]
    names = {replica.chat(long_chat("Rowan")).headers["X-Context-Conversation"] for replica in replicas}
    assert len(names) == count(database, "layout_records", kind="fold") == 1
    assert not any("ERROR" in replica.log for replica in replicas)


def test_a_database_from_a_newer_version_is_refused_untouched(provider, database, storage, tmp_path):
    database.run(lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    rows = contents(database, but=())
    database.close()
    files = {file: file.read_bytes() for file in tmp_path.glob("data/*")}
    assert "newer contextfold" in failed_start(provider, tmp_path / "data", storage)
    assert {file: file.read_bytes() for file in tmp_path.glob("data/*")} == files
    assert contents(database, but=()) == rows


def test_an_unreachable_postgres_stops_the_start_without_showing_its_password(provider, tmp_path):
    storage = {"url": f"postgres://me:hunter2@127.0.0.1:{free_port()}/db", "connect_seconds": "0.1"}
    message = failed_start(provider, tmp_path, storage)
    assert "storage.url" in message and "refused" in message and "hunter2" not in message


@pytest.mark.parametrize("storage", [{}])
def test_files_are_private_and_hold_no_key(start_proxy, database, tmp_path):
    folder = tmp_path / "my data? 100% #é"
    start_proxy(data_dir=folder).chat(long_chat("Rowan"), as_user("ann"))
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()] == [0o600] * 3
    stored = b"".join(file.read_bytes() for file in folder.iterdir())
    assert b"Rowan" in stored and KEY.encode() not in stored


@pytest.mark.parametrize(
    ("url", "advice"),
    [("mysql://db/x", "postgresql://"), ("db:5432", "must look like"), ("postgresql://me:p@ss@db/x", "%40")],
)
def test_a_bad_url_is_refused_with_advice(url, advice):
    with pytest.raises(ValidationError, match=advice):
        StorageSettings(url=url)


def test_one_bad_statement_does_not_take_the_database_from_everyone(database):
    database.secret("salt")
    for name in ("salt", "\ud800"):
        row = {"name": name, "value": b"quoted"}
        assert database.attempt(lambda connection, row=row: connection.execute(secrets.insert(), row)) is None
    assert database.problem is None and not holds(database, "quoted")
