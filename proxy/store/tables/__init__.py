"""The schema, one module for each feature."""

from proxy.store.tables import folding, images, memories, summaries, usage, vectors
from proxy.store.tables.base import metadata

__all__ = ["folding", "images", "memories", "metadata", "summaries", "usage", "vectors"]
