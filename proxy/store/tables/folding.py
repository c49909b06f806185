"""Folds, inserts, response chains and what was learned about models."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, String, Table

from proxy.store.tables.base import metadata

# Folds and inserts, each under the running hash of the history that it belongs to.
# A branch finds them too, and takes its own copy, so that it does not lose them with the conversation it came from.
layout_records = Table(
    "layout_records",
    metadata,
    Column("owner", String, primary_key=True),
    Column("history", LargeBinary, primary_key=True),
    Column("id", String, primary_key=True),
    Column("conversation", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("fold_id", String, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Column("created", Double, nullable=False),
    Column("used", Double, nullable=False, index=True),
    Index("ix_layout_records_conversation", "owner", "conversation"),
)

chain_links = Table(
    "chain_links",
    metadata,
    Column("owner", String, primary_key=True),
    Column("response_id", String, primary_key=True),
    Column("conversation", String, nullable=False),
    Column("parent_id", String),
    Column("items", LargeBinary, nullable=False),
    Column("rewritten", Boolean, nullable=False),
    Column("used", Double, nullable=False, index=True),
    Index("ix_chain_links_conversation", "owner", "conversation"),
)

chain_items = Table(
    "chain_items",
    metadata,
    Column("owner", String, primary_key=True),
    Column("conversation", String, primary_key=True),
    Column("hash", LargeBinary, primary_key=True),
    Column("payload", LargeBinary, nullable=False),
    Column("used", Double, nullable=False, index=True),
)

model_facts = Table(
    "model_facts",
    metadata,
    Column("tenant", String, primary_key=True),
    Column("upstream", String, primary_key=True),
    Column("model", String, primary_key=True),
    Column("window", Integer),
    Column("window_is_guess", Boolean, nullable=False),
    Column("window_expires", Double, nullable=False),
    Column("ratio", Double),
    Column("used", Double, nullable=False, index=True),
)
