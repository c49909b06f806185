"""Copies a whole store while it is in use: into PostgreSQL, or into a file as a backup."""

from functools import partial

from sqlalchemy import Connection, Table, delete, select

from proxy.store.database import Database
from proxy.store.tables import base, metadata, vectors

_BATCH = 200
# A proxy that has only been started has written these.
_OVERWRITTEN = (base.secrets, base.claims, vectors.embedders)


class NotEmpty(Exception):
    """Owners are hashed with each database's own salt, so two stores cannot be merged."""


def copy_store(source: Database, target: Database) -> dict[str, int]:
    """All or nothing, as of one moment. Returns the number of rows in each table."""

    def write(reading: Connection, writing: Connection) -> dict[str, int]:
        for table in metadata.sorted_tables:
            if table in _OVERWRITTEN:
                writing.execute(delete(table))
            elif writing.execute(select(*table.primary_key).limit(1)).first():
                raise NotEmpty(f"{target.location} already holds data (in {table.name}). Copy into an empty database.")
        return {table.name: _copy_table(table, reading, writing) for table in metadata.sorted_tables}

    def read(connection: Connection) -> dict[str, int]:
        source.backend.freeze(connection)
        source.backend.verify(connection)
        return target.run(partial(write, connection))

    return source.run(read)


def _copy_table(table: Table, reading: Connection, writing: Connection) -> int:
    count = 0
    with reading.execute(select(table), execution_options={"yield_per": _BATCH}) as result:
        for rows in result.mappings().partitions(_BATCH):
            writing.execute(table.insert(), [dict(row) for row in rows])
            count += len(rows)
    return count
