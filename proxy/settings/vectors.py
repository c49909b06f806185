"""Embeddings and reranking."""

from proxy.settings.section import Section


class VectorSettings(Section):
    """Embeddings and reranking."""

    enabled: bool = True
