"""Long-term memories."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "memory_owners",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("tenant", sa.String, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("epoch", sa.String, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("removal", sa.BigInteger, nullable=False),
        sa.Column("retracted", sa.Double, nullable=False),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("unmerged", sa.Integer, nullable=False),
    )
    op.create_table(
        "memories",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        sa.Column("updated", sa.BigInteger, nullable=False),
        sa.Column("chat", sa.String),
        sa.Column("message", sa.LargeBinary),
        sa.Column("merged_into", sa.String),
        sa.Column("kept_apart", sa.Boolean, nullable=False),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Index("ix_memories_fingerprint", "owner", "fingerprint", unique=True),
        sa.Index("ix_memories_revision", "owner", "revision"),
        sa.Index("ix_memories_merged_into", "owner", "merged_into", "id"),
    )
    op.create_table(
        "memory_wordings",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("memory_id", sa.String, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("updated", sa.BigInteger, nullable=False),
        sa.Column("chat", sa.String),
    )
    op.create_table(
        "memory_turns",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("turn", sa.LargeBinary, primary_key=True),
        sa.Column("said", sa.Double, nullable=False),
        sa.Column("claimed_until", sa.Double),
    )
    op.create_table(
        "memory_inserts",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("history", sa.LargeBinary, primary_key=True),
        sa.Column("conversation", sa.String, nullable=False),
        sa.Column("anchor", sa.Integer, nullable=False),
        sa.Column("attached", sa.Text, nullable=False),
        sa.Column("used", sa.Double, nullable=False, index=True),
        sa.Index("ix_memory_inserts_conversation", "owner", "conversation"),
    )
