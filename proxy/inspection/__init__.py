"""What `contextfold check` and `contextfold explain` find out."""
