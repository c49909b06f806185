"""Where data is kept, and for how long."""

from typing import Annotated

from pydantic import Field, SecretStr, field_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from proxy.settings.section import Count, Seconds, Section


class StorageSettings(Section):
    """The database."""

    url: SecretStr | None = None
    """A PostgreSQL URL, such as "postgresql://user:password@host/contextfold", which any number of replicas may
    share. Without one, data is kept in a SQLite file in `data_dir`."""

    connect_seconds: Seconds = 30
    """How long a starting proxy waits for PostgreSQL before it gives up."""

    keep_days: Annotated[float, Field(gt=0)] = 30
    """Conversation text is deleted so many days after its last use. Memories never expire."""

    temporary_minutes: Annotated[float, Field(gt=0)] = 45
    """The text of a temporary chat is deleted so many minutes after its last use."""

    max_mb: Count = 2048
    """The most conversation text to keep, in megabytes. Above it, the least recently used conversations go first."""

    queue_length: Count = 10_000
    """How many writes may wait for a slow database. Further ones are dropped, and `/health` says so."""

    @field_validator("url")
    @classmethod
    def _is_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None or not (text := url.get_secret_value().strip()):
            return None
        try:
            parsed = make_url(text)
        except ArgumentError, ValueError:
            raise ValueError("it must look like postgresql://user:password@host:5432/database") from None
        if parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise ValueError("it must begin with postgresql://. For SQLite, leave it out and set data_dir")
        if "@" in f"{parsed.host}{parsed.database}":
            raise ValueError("write each @ in the password as %40")
        return SecretStr(text)
