"""Whether the database works, as far as its errors tell."""

import logging
import sqlite3

from sqlalchemy.exc import SQLAlchemyError, StatementError, TimeoutError

from proxy.store.backends import Backend, Fault, UnusableDatabase

log = logging.getLogger(__name__)

# Drivers raise the last two for a value that no column can hold.
FAILURES = (SQLAlchemyError, sqlite3.Error, OSError, UnusableDatabase, UnicodeEncodeError, OverflowError)
_ADVICE = {
    Fault.DAMAGED: " Stop contextfold, then restore a backup, or move the file away to start afresh.",
    Fault.REPLACED: " Restart contextfold.",
}


class Condition:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.fault: Fault | None = None
        self.cause: str | None = None

    def fault_of(self, error: Exception) -> Fault | None:
        if isinstance(error, UnusableDatabase):
            return Fault.REPLACED
        if isinstance(error, OSError | TimeoutError):
            return Fault.UNREACHABLE
        return self._backend.fault_of(_original(error))

    def fail(self, fault: Fault, error: Exception) -> None:
        if self.fault and self.fault.needs_restart:
            return
        if fault is not self.fault:
            line = "The database %s is %s (%s).%s"
            log.error(line, self._backend.location, fault, cause_of(error), _ADVICE.get(fault, ""))
        self.fault, self.cause = fault, cause_of(error) + _ADVICE.get(fault, "").replace(" ", ". ", 1)

    def recover(self) -> None:
        if self.fault and not self.fault.needs_restart:
            log.warning("The database %s works again.", self._backend.location)
            self.fault = self.cause = None


def cause_of(error: Exception) -> str:
    # PostgreSQL's further lines quote the row.
    return str(_original(error)).partition("\n")[0]


def _original(error: Exception) -> BaseException:
    return error.orig if isinstance(error, StatementError) and error.orig else error
