"""Numbers about requests: their records, API, metrics and dashboard."""
