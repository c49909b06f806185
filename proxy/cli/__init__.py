"""The `contextfold` command."""
