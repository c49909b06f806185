"""Cached embeddings."""
