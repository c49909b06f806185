"""Model-written summaries, made in the background ahead of the next fold."""
