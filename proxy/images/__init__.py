"""Images for models that cannot see them, and for histories that are folded."""
