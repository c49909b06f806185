"""Keeps work that was under way from storing what has been forgotten since."""

from sqlalchemy import Connection, select

from proxy.store.scope import Scope
from proxy.store.tables.base import forgettings


def was_forgotten(connection: Connection, scope: Scope, since: float) -> bool:
    """A process hears of a deletion only a moment after it, which is time enough to store a result."""
    recent = forgettings.c.target.in_(("", scope.conversation)), forgettings.c.used >= since
    return connection.execute(select(forgettings).filter_by(owner=scope.owner).where(*recent)).first() is not None
