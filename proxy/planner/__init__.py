"""The coverage planner. It takes values and returns a value: no I/O, clock or framework."""
