"""`contextfold store`."""

import contextlib
import json
import logging
import os
import re
import tempfile
from argparse import Namespace
from pathlib import Path

from sqlalchemy import Connection, func, select

from proxy.cli.existing import existing_store
from proxy.cli.failure import Failure
from proxy.cli.memories_users import Directory
from proxy.cli.options import settings_from
from proxy.errors import ProxyError
from proxy.settings.schema import Settings
from proxy.store.backends import UnusableDatabase
from proxy.store.copying import NotEmpty, copy_store
from proxy.store.database import Database
from proxy.store.forgetting import CONVERSATION_ID, forget, owner_of
from proxy.store.sqlite import FILE_NAME, Sqlite
from proxy.store.tables import metadata

_TARGETS = ("user", "owner", "conversation")


def run(arguments: Namespace) -> None:
    # A failure is told once, by its message.
    logging.disable(logging.ERROR)
    action = {"status": _status, "backup": _backup, "copy": _copy, "forget": _forget}[arguments.action]
    try:
        action(settings_from(arguments), arguments)
    except (ProxyError, UnusableDatabase, NotEmpty) as error:
        raise Failure(str(error)) from error


def _status(settings: Settings, arguments: Namespace) -> None:
    def count(connection: Connection) -> dict[str, int]:
        database.backend.verify(connection)
        tables = sorted(metadata.tables.items())
        return {name: connection.execute(select(func.count()).select_from(t)).scalar_one() for name, t in tables}

    with existing_store(settings) as database:
        rows, size = database.run(count), database.run(database.backend.size)
    if arguments.json:
        print(json.dumps({"location": database.location, "bytes": size, "rows": rows}))
    else:
        print(
            f"{database.location}: {size / 2**20:,.1f} MB", *(f"{n:>12,}  {name}" for name, n in rows.items()), sep="\n"
        )


def _backup(settings: Settings, arguments: Namespace) -> None:
    file: Path = arguments.file.expanduser()
    if os.path.lexists(file):
        raise Failure(f"{file} exists already. Name a new file.")
    try:
        # The file gets its name only when it is whole.
        with (
            existing_store(settings) as source,
            tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup") as folder,
        ):
            with contextlib.closing(Database(settings, Sqlite(Path(folder, FILE_NAME)))) as target:
                rows = copy_store(source, target)
                # Closing does this too, but says nothing if the disk is full.
                target.run(lambda connection: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all())
            Path(folder, FILE_NAME).rename(file)
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from error
    print(f"Wrote {sum(rows.values()):,} rows to {file}.")


def _copy(settings: Settings, arguments: Namespace) -> None:
    if settings.storage.url is None:
        raise Failure("name the PostgreSQL database in storage.url or CONTEXTFOLD_STORAGE__URL.")
    file = arguments.file.expanduser() if arguments.file else settings.data_dir / FILE_NAME
    with existing_store(settings, file) as source, contextlib.closing(Database(settings)) as target:
        rows = copy_store(source, target)
    print(f"Copied {sum(rows.values()):,} rows from {file} to {target.location}.")


def _forget(settings: Settings, arguments: Namespace) -> None:
    user, given_owner, conversation = ((getattr(arguments, name) or "").strip() for name in _TARGETS)
    if sum(map(bool, (user, given_owner, conversation))) != 1:
        raise Failure("say what to forget, with one of --user, --owner and --conversation.")
    if conversation and not re.match(CONVERSATION_ID, conversation):
        raise Failure("a conversation's id begins with conv_. It is in the X-Context-Conversation header of a reply.")
    with existing_store(settings) as database:
        owner = Directory(settings, database).named_user(arguments).owner if user else given_owner
        owner = owner or owner_of(database, conversation) or ""
        rows = forget(database, owner, conversation or None) if owner else {}
    if not rows:
        hint = " Give the --key that their chats send, or its --tenant." if user else ""
        raise Failure(f"nothing is stored for that {'conversation' if conversation else 'user'}.{hint}")
    print("Deleted " + ", ".join(f"{count:,} from {name}" for name, count in sorted(rows.items())) + ".")
