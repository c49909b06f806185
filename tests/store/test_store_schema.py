from sqlalchemy import inspect
from support.stores import schema_differences

from proxy.store.claims import claim, release
from proxy.store.tables import metadata


def test_the_migrations_give_exactly_the_schema_of_the_tables(database):
    def keys(connection):
        return {name: inspect(connection).get_pk_constraint(name)["constrained_columns"] for name in metadata.tables}

    assert schema_differences(database) == []
    assert database.run(keys) == {name: table.primary_key.columns.keys() for name, table in metadata.tables.items()}


def test_work_is_claimed_once_until_it_is_released_or_lapses(database):
    assert claim(database, "ann", "summary", 60)
    assert not claim(database, "ann", "summary", 60)
    assert claim(database, "bob", "summary", 60)
    release(database, "ann", "summary")
    assert claim(database, "ann", "summary", -1)
    assert claim(database, "ann", "summary", 60)
