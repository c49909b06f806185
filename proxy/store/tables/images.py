"""Descriptions of images, and what was sent for them. The images themselves are never kept here."""

from sqlalchemy import Column, Double, Index, LargeBinary, String, Table

from proxy.store.tables.base import metadata

image_notes = Table(
    "image_notes",
    metadata,
    Column("owner", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("conversation", String, nullable=False),
    Column("text", LargeBinary, nullable=False),
    Column("used", Double, nullable=False, index=True),
    Index("ix_image_notes_conversation", "owner", "conversation"),
)
