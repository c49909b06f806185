"""Descriptions of images, and what was sent for them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "image_notes",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("conversation", sa.String, nullable=False),
        sa.Column("text", sa.LargeBinary, nullable=False),
        sa.Column("used", sa.Double, nullable=False, index=True),
        sa.Index("ix_image_notes_conversation", "owner", "conversation"),
    )
