"""Cached embeddings."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "vectors",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("model", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("used", sa.Double, index=True),
        sa.Index("ix_vectors_conversation", "owner", "conversation"),
    )
    op.create_table(
        "embedders",
        sa.Column("model", sa.String, primary_key=True),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
    )
