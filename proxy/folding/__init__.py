"""Joins the pure planner to what is stored and to what is known about the model."""
