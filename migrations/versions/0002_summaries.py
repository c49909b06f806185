"""Model-written summaries, and what each conversation has spent on them."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "summaries",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("opening", sa.LargeBinary, primary_key=True),
        sa.Column("content", sa.LargeBinary, primary_key=True),
        sa.Column("length", sa.Integer, nullable=False),
        sa.Column("conversation", sa.String, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("used", sa.Double, nullable=False, index=True),
        sa.Index("ix_summaries_conversation", "owner", "conversation"),
    )
    op.create_table(
        "summary_accounts",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("forwarded", sa.BigInteger, nullable=False),
        sa.Column("spent", sa.BigInteger, nullable=False),
        sa.Column("mark_position", sa.Integer, nullable=False),
        sa.Column("mark_fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("used", sa.Double, nullable=False, index=True),
    )
