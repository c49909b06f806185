"""Usage records."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_COUNTS = (
    *("requests", "tasks", "failures", "folds", "original_tokens", "sent_tokens", "saved_tokens"),
    *("reported", "input_tokens", "cached_tokens", "output_tokens"),
)


def _counters(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "usage_requests",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("conversation", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("is_task", sa.Boolean, nullable=False),
        sa.Column("figures", sa.LargeBinary, nullable=False),
        sa.Index("ix_usage_requests_conversation", "owner", "conversation", "at"),
    )
    op.create_table(
        "usage_conversations",
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("latest", sa.String, nullable=False),
        *_counters(*_COUNTS),
        sa.Index("ix_usage_conversations_owner", "owner", "at"),
    )
    op.create_table(
        "usage_hours",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True, index=True),
        *_counters(*_COUNTS),
    )
    op.create_table(
        "usage_work",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("at", sa.Double, primary_key=True, index=True),
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("what", sa.String, primary_key=True),
        sa.Column("failure", sa.String, primary_key=True),
        sa.Column("last_at", sa.Double, nullable=False),
        *_counters("events", "input_tokens", "output_tokens"),
    )
