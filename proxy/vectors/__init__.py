"""Embeddings and reranking: their back ends and caches."""
