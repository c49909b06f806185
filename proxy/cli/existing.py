"""Opens the store for a command that must not create one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from proxy.cli.failure import Failure
from proxy.settings.schema import Settings
from proxy.store.condition import FAILURES, cause_of
from proxy.store.database import Database
from proxy.store.migration import version_of
from proxy.store.sqlite import Sqlite


@contextlib.contextmanager
def existing_store(settings: Settings, file: Path | None = None) -> Iterator[Database]:
    """A mistyped path must not make an empty store, and then report success on that."""
    with contextlib.closing(Database(settings, Sqlite(file) if file else None)) as database:
        if not database.is_shared and not Path(database.location).is_file():
            raise Failure(f"there is no store at {database.location}. Give the proxy's own --data-dir or --config.")
        try:
            with database.backend.engine.connect() as connection:
                version = version_of(connection)
        except FAILURES as error:
            raise Failure(f"cannot read {database.location}: {cause_of(error)}") from error
        if version is None:
            raise Failure(f"{database.location} holds no contextfold store.")
        yield database
