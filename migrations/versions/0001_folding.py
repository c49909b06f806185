"""Folds, inserts, response chains and what was learned about models."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _used() -> sa.Column[float]:
    return sa.Column("used", sa.Double, nullable=False, index=True)


def upgrade() -> None:
    _upkeep()
    _folding()


def _upkeep() -> None:
    op.create_table(
        "secrets",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "claims",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("work", sa.String, primary_key=True),
        sa.Column("until", sa.Double, nullable=False),
        _used(),
    )
    op.create_table(
        "conversations",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("is_temporary", sa.Boolean, nullable=False),
        _used(),
    )
    op.create_table(
        "forgettings",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("target", sa.String, primary_key=True),
        _used(),
    )


def _folding() -> None:
    op.create_table(
        "layout_records",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("history", sa.LargeBinary, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("fold_id", sa.String, nullable=False),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        _used(),
        sa.Index("ix_layout_records_conversation", "owner", "conversation"),
    )
    op.create_table(
        "chain_links",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("response_id", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, nullable=False),
        sa.Column("parent_id", sa.String),
        sa.Column("items", sa.LargeBinary, nullable=False),
        sa.Column("rewritten", sa.Boolean, nullable=False),
        _used(),
        sa.Index("ix_chain_links_conversation", "owner", "conversation"),
    )
    op.create_table(
        "chain_items",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, primary_key=True),
        sa.Column("hash", sa.LargeBinary, primary_key=True),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        _used(),
    )
    op.create_table(
        "model_facts",
        sa.Column("tenant", sa.String, primary_key=True),
        sa.Column("upstream", sa.String, primary_key=True),
        sa.Column("model", sa.String, primary_key=True),
        sa.Column("window", sa.Integer),
        sa.Column("window_is_guess", sa.Boolean, nullable=False),
        sa.Column("window_expires", sa.Double, nullable=False),
        sa.Column("ratio", sa.Double),
        _used(),
    )
