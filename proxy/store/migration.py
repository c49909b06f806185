"""Brings a database up to this version's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from proxy.store.backends import Backend, UnusableDatabase

_PACKAGE = Path(__file__).parent.parent
# In a wheel the migrations are inside the package; in a checkout, beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").exists() else _PACKAGE.parent / "migrations"
_WAIT_SECONDS = 120


class NewerDatabase(UnusableDatabase):
    pass


def version_of(connection: Connection) -> str | None:
    is_versioned = inspect(connection).has_table("alembic_version")
    return connection.scalar(text("SELECT version_num FROM alembic_version")) if is_versioned else None


def migrate(backend: Backend, connection: Connection) -> None:
    known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("*.py"))
    current = version_of(connection)
    if current and current not in known:
        raise NewerDatabase(
            f"{backend.location} was written by a newer contextfold, or by another program. "
            "Upgrade contextfold, or use another database."
        )
    if current != known[-1]:
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        backend.tune(connection, _WAIT_SECONDS, durable=True)
        backend.lock_schema(connection)
        # Another replica may have done it while this one waited for the lock.
        if version_of(connection) != known[-1]:
            command.upgrade(config, "head")
    connection.commit()
