"""Cached embeddings."""

from sqlalchemy import Column, Double, Index, LargeBinary, String, Table

from proxy.store.tables.base import metadata

# A text has a row in each conversation that holds it, so that deleting one takes nothing from another.
vectors = Table(
    "vectors",
    metadata,
    Column("owner", String, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("model", String, primary_key=True),
    Column("conversation", String, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
    Column("used", Double, index=True),  # null for memories, which never expire
    Index("ix_vectors_conversation", "owner", "conversation"),
)

# What each model made of one fixed sentence, which shows when another model has taken its name.
embedders = Table(
    "embedders",
    metadata,
    Column("model", String, primary_key=True),
    Column("fingerprint", LargeBinary, nullable=False),
)
