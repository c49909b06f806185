"""Looking into a store, filling one, and running `contextfold store`."""

import os
import subprocess
import time

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from proxy.store.tables import metadata, tables_with
from support.histories import assistant, chatter, user
from support.proxy import COMMAND

DAY = 24 * 3600
TEXT_TABLES = tables_with("conversation", "used")


def long_chat(secret, seed=0):
    """Too long for the stand-in's window. Its fold quotes `secret`."""
    return [user(f"Always call me {secret}."), assistant("I will."), *chatter(5000, seed), user("Thanks.")]


def as_user(name, chat=None):
    return {"X-Context-User": name} | ({"X-Context-Conversation": chat} if chat else {})


def count(database, table, **where):
    query = select(func.count()).select_from(metadata.tables[table]).filter_by(**where)
    return database.run(lambda connection: connection.scalar(query))


def contents(database, but=("claims",)):
    def read(connection):
        tables = (table for table in metadata.sorted_tables if table.name not in but)
        return {table.name: sorted(map(tuple, connection.execute(select(table))), key=repr) for table in tables}

    return database.run(read)


def schema_differences(database):
    options = {"compare_type": True, "compare_server_default": True}
    return database.run(lambda on: compare_metadata(MigrationContext.configure(on, opts=options), metadata))


def holds(database, text):
    return text in repr(contents(database))


def fill(database, owner, conversation, age=0, size=8, tables=None, number=0):
    """A row in every table that has an owner, made from its columns' types, so that new tables are covered."""
    label = f"{owner} {conversation} {number}"
    by_type = {str: label, bytes: label.encode(), int: hash(label) % 2**30, float: time.time(), bool: False}
    given = {"owner": owner, "conversation": conversation, "used": time.time() - age, "payload": os.urandom(size)}
    for table in reversed(tables_with("owner")) if tables is None else tables:
        if table.name != "forgettings":
            row = {column.name: given.get(column.name, by_type[column.type.python_type]) for column in table.c}
            assert database.store(table, [row])


def store_command(*arguments, storage=None):
    env = os.environ | {f"CONTEXTFOLD_STORAGE__{name.upper()}": value for name, value in (storage or {}).items()}
    return subprocess.run(
        [COMMAND, "store", *map(str, arguments)], env=env, capture_output=True, text=True, timeout=120
    )
