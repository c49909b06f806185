"""Model-written summaries."""
