"""Runs on the connection that `proxy.store.database` hands over."""

from alembic import context

from proxy.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()
