"""The database that replicas share."""

from typing import Any

import psycopg
from sqlalchemy import URL, Connection, create_engine, event, make_url, text

from proxy.store.backends import Fault
from proxy.store.tables import metadata

_DEFAULTS = {
    "connect_timeout": "2",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "application_name": "contextfold",
    "client_encoding": "utf8",
}
_CHAT_SILENCE_SECONDS, _DURABLE_SILENCE_SECONDS = 5, 600
# By SQLSTATE, or else by its class.
_FAULTS = {
    "55P03": Fault.LOCKED,
    "53100": Fault.UNWRITABLE,
    "25006": Fault.UNWRITABLE,
    "XX001": Fault.DAMAGED,
    **dict.fromkeys(("08", "53", "57", "58"), Fault.UNREACHABLE),
}


class _Impatient(psycopg.Connection[Any]):
    """Gives up on a server that has hung, which no timeout on the server's side can do."""

    silence_seconds = _CHAT_SILENCE_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.silence_seconds)
        except psycopg.OperationalError as error:
            if error.sqlstate or self.closed:
                raise
            self.close()
            raise psycopg.OperationalError(f"no answer from the server ({error})") from error


class Postgres:
    def __init__(self, address: str) -> None:
        url = make_url(address)
        self.location = str(URL.create("postgresql", url.username, None, url.host, url.port, url.database))
        url = url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query})
        self.engine = create_engine(url, hide_parameters=True, pool_size=8, max_overflow=8, pool_timeout=5)
        event.listen(self.engine, "do_connect", lambda _, __, args, options: _Impatient.connect(*args, **options))

    def create(self) -> None:
        """The database itself is its administrator's to make."""

    def tune(self, connection: Connection, wait_seconds: float, *, durable: bool) -> None:
        driver = connection.connection.driver_connection
        assert isinstance(driver, _Impatient)
        driver.silence_seconds = _CHAT_SILENCE_SECONDS
        # Here 0 would mean for ever. Every commit waits for the disk.
        connection.exec_driver_sql(f"SET lock_timeout = {max(wait_seconds * 1000, 20):.0f}")
        if durable:
            driver.silence_seconds = _DURABLE_SILENCE_SECONDS

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('contextfold ' || current_schema()))")

    def freeze(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def fault_of(self, error: BaseException) -> Fault | None:
        if state := getattr(error, "sqlstate", None):
            return _FAULTS.get(state) or _FAULTS.get(state[:2])
        return Fault.UNREACHABLE if isinstance(error, psycopg.OperationalError) else None

    def size(self, connection: Connection) -> int:
        query = text("SELECT sum(pg_total_relation_size(name::regclass)) FROM unnest(CAST(:names AS text[])) name")
        return int(connection.scalar(query, {"names": list(metadata.tables)}))

    def verify(self, connection: Connection) -> None:
        """That is left to the server."""

    def scrub(self, connection: Connection) -> None:
        """Autovacuum does it."""
