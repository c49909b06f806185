"""Calls that contextfold makes to a model by itself."""
