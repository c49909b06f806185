"""Long-term memories. Only what was attached to a chat expires."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, String, Table, Text

from proxy.store.tables.base import metadata

# Every change locks its owner's row and raises the revision, by which other replicas notice it.
memory_owners = Table(
    "memory_owners",
    metadata,
    Column("owner", String, primary_key=True),
    Column("tenant", String, nullable=False),
    Column("name", Text, nullable=False),
    Column("epoch", String, nullable=False),  # tells this row from an earlier one that was forgotten
    Column("revision", BigInteger, nullable=False),
    Column("removal", BigInteger, nullable=False),  # the last revision that deleted a row
    Column("retracted", Double, nullable=False),  # when the user last deleted or corrected something
    Column("total", Integer, nullable=False),
    Column("unmerged", Integer, nullable=False),  # new memories since the last merge
)

memories = Table(
    "memories",
    metadata,
    Column("owner", String, primary_key=True),
    Column("id", String, primary_key=True),
    Column("content", Text, nullable=False),
    Column("standing", Boolean, nullable=False),
    Column("source", String, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("updated", BigInteger, nullable=False),
    Column("chat", String),
    Column("message", LargeBinary),
    Column("merged_into", String),
    Column("kept_apart", Boolean, nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Index("ix_memories_fingerprint", "owner", "fingerprint", unique=True),
    Index("ix_memories_revision", "owner", "revision"),
    Index("ix_memories_merged_into", "owner", "merged_into", "id"),
)

memory_wordings = Table(
    "memory_wordings",
    metadata,
    Column("owner", String, primary_key=True),
    Column("memory_id", String, primary_key=True),
    Column("id", String, primary_key=True),
    Column("content", Text, nullable=False),
    Column("source", String, nullable=False),
    Column("updated", BigInteger, nullable=False),
    Column("chat", String),
)

# Hashes only. They outlive the chat, so that sending it again cannot bring a deleted fact back.
memory_turns = Table(
    "memory_turns",
    metadata,
    Column("owner", String, primary_key=True),
    Column("turn", LargeBinary, primary_key=True),
    Column("said", Double, nullable=False),
    Column("claimed_until", Double),  # null once it has been read
)

memory_inserts = Table(
    "memory_inserts",
    metadata,
    Column("owner", String, primary_key=True),
    Column("history", LargeBinary, primary_key=True),
    Column("conversation", String, nullable=False),
    Column("anchor", Integer, nullable=False),
    Column("attached", Text, nullable=False),
    Column("used", Double, nullable=False, index=True),
    Index("ix_memory_inserts_conversation", "owner", "conversation"),
)
