"""The schema, one module for each feature."""

from sqlalchemy import Table

from proxy.store.tables import folding, images, memories, summaries, usage, vectors
from proxy.store.tables.base import metadata

__all__ = ["folding", "images", "memories", "metadata", "summaries", "tables_with", "usage", "vectors"]


def tables_with(*columns: str) -> list[Table]:
    """In an order in which their rows can be deleted."""
    return [table for table in reversed(metadata.sorted_tables) if set(columns) <= set(table.c.keys())]
