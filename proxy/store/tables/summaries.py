"""Model-written summaries, and what each conversation has spent on them."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, String, Table

from proxy.store.tables.base import metadata

# Found by what the range says, not by where it stands, so an edit or a branch costs only the ranges that it changes.
summaries = Table(
    "summaries",
    metadata,
    Column("owner", String, primary_key=True),
    Column("opening", LargeBinary, primary_key=True),  # the fingerprint of its first item
    Column("content", LargeBinary, primary_key=True),  # the hash of all its items
    Column("length", Integer, nullable=False),
    Column("conversation", String, nullable=False),
    Column("text", String, nullable=False),  # empty if it was thrown away: the range is not paid for again
    Column("used", Double, nullable=False, index=True),
    Index("ix_summaries_conversation", "owner", "conversation"),
)

summary_accounts = Table(
    "summary_accounts",
    metadata,
    Column("owner", String, primary_key=True),
    Column("conversation", String, primary_key=True),
    Column("forwarded", BigInteger, nullable=False),
    Column("spent", BigInteger, nullable=False),
    Column("mark_position", Integer, nullable=False),
    Column("mark_fingerprint", LargeBinary, nullable=False),
    Column("used", Double, nullable=False, index=True),
)
