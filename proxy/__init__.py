"""contextfold: a streaming proxy that folds oversized conversations."""
